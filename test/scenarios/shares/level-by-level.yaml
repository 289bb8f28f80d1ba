# The idle child's guarantee goes to its sibling, not to its cousin.
queues:
  - { name: lab, guarantee: 75%, queues: [{ name: busy, guarantee: 20% }, { name: idle, guarantee: 80% }] }
  - { name: shop, guarantee: 25% }
steps:
  - { at: 0s, submit: { name: a, queue: busy, requests: [{ id: busy, count: 30 }] } }
  - { at: 0s, submit: { name: b, queue: shop, requests: [{ id: shop, count: 30 }] } }
  - { at: 1s, addNode: { name: n1, cpu: 16, memory: 64Gi } }
x-expect:
  - { request: busy, granted: 12, ended: {} }
  - { request: shop, granted: 4, ended: {} }
