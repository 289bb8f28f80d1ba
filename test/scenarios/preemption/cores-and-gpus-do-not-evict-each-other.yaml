# Each queue borrows what the other is short of. The guaranteed GPUs win, and the cores cannot be taken in return.
nodes: [{ name: c1, cpu: 10, memory: 64Gi }, { name: g1, cpu: 10, memory: 64Gi, gpu: 8 }]
queues: [{ name: a }, { name: b }]
steps:
  - { at: 0s, submit: { name: x, queue: a, requests: [{ id: etl, cpu: 10, where: node=c1 }] } }
  - { at: 1s, submit: { name: y, queue: b, requests: [{ id: wide, cpu: 5, gpu: 6 }] } }
  - { at: 5s, submit: { name: z, queue: a, requests: [{ id: train, cpu: 8, gpu: 4 }] } }
until: 5m
x-expect:
  - { request: wide, ended: { PREEMPTED: 1 } }
  - { request: train, granted: 1, ended: {} }
