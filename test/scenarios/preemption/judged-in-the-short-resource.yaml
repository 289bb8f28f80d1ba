# Queue a borrows idle cores, and still gets its GPUs, though each victim holds more cores than the claim.
nodes: [{ name: c, count: 4, cpu: 16, memory: 64Gi }, { name: g1, cpu: 32, memory: 64Gi, gpu: 8 }]
queues: [{ name: a, guarantee: { gpu: 4 } }, { name: b, guarantee: { gpu: 4 } }]
steps:
  - { at: 0s, submit: { name: x, queue: a, requests: [{ id: etl, count: 15, cpu: 4, where: node!=g1 }] } }
  - { at: 1s, submit: { name: y, queue: b, requests: [{ id: sweep, count: 8, cpu: 4, gpu: 1 }] } }
  - { at: 5s, submit: { name: z, queue: a, requests: [{ id: train, count: 6, gpu: 1 }] } }
until: 5m
x-expect:
  - { request: train, granted: 4, ended: {} }
  - { request: sweep, ended: { PREEMPTED: 4 } }
  - { request: etl, ended: {} }
