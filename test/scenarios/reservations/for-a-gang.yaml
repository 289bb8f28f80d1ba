nodes: [{ name: n, count: 2, cpu: 2, memory: 16Gi }]
queues: [{ name: default, order: fifo }]
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: brief, count: 2, duration: 5s }, { id: long, duration: 20s }] } }
  - { at: 1s, submit: { name: b, requests: [{ id: gang, count: 4, gang: g, duration: 5s }] } }
  - { at: 2s, submit: { name: c, requests: [{ id: behind, count: 4 }] } }
x-expect:
  - { request: gang, firstGrant: [20, 20.2] }
  - { request: behind, firstGrant: [25, 25.3] }
