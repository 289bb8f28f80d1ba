steps:
  - { at: 0s, submit: { name: a, user: ana, requests: [{ id: ana-1, count: 20 }] } }
  - { at: 0s, submit: { name: b, user: ana, requests: [{ id: ana-2, count: 20 }] } }
  - { at: 0s, submit: { name: c, user: ana, requests: [{ id: ana-3, count: 20 }] } }
  - { at: 0s, submit: { name: d, user: bo, requests: [{ id: bo, count: 20 }] } }
  - { at: 1s, addNode: { name: n1, cpu: 12, memory: 64Gi } }
x-expect:
  - { request: ana-1, granted: 2 }
  - { request: ana-2, granted: 2 }
  - { request: ana-3, granted: 2 }
  - { request: bo, granted: 6 }
