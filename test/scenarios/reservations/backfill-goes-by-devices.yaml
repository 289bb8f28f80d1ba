# The node has 0.8 of a GPU free, but no device has 0.6 before the running containers end.
nodes: [{ name: n1, cpu: 16, memory: 64Gi, gpu: 2 }]
queues: [{ name: default, order: fifo }]
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: running, count: 2, gpu: 0.6, duration: 30s, timeLimit: 31s }] } }
  - { at: 1s, submit: { name: b, requests: [{ id: first, gpu: 0.6 }] } }
  - { at: 2s, submit: { name: c, requests: [{ id: short, gpu: 0.4, duration: 5s, timeLimit: 6s }] } }
x-expect:
  - { request: short, firstGrant: [2, 2.5] }
  - { request: first, firstGrant: [30, 30.5] }
