nodes: [{ name: n, count: 2, cpu: 20, memory: 20Gi }]
queues:
  - { name: outer, max: 50%, guarantee: 10%, queues: [{ name: inner, max: 50% }] }
  - { name: fixed, max: { cpu: 3, memory: 8Gi }, guarantee: 1% }
steps:
  - { at: 0s, submit: { name: a, queue: inner, requests: [{ id: wide, count: 9, memory: 3Gi }] } }
  - { at: 0s, submit: { name: b, queue: fixed, requests: [{ id: fixed, count: 9 }] } }
x-expect:
  - { request: wide, granted: 3, pending: 6, reason: inner }
  - { request: fixed, granted: 3 }
