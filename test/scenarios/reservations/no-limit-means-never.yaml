# The running container never has to end, so any work with a limit is over before the reservation could start.
nodes: [{ name: n1, cpu: 6, memory: 16Gi }]
queues: [{ name: default, order: fifo }]
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: running, cpu: 4 }] } }
  - { at: 1s, submit: { name: b, requests: [{ id: wide, cpu: 6 }] } }
  - { at: 2s, submit: { name: c, requests: [{ id: unlimited }] } }
  - { at: 3s, submit: { name: d, requests: [{ id: limited, timeLimit: 7d }] } }
x-expect:
  - { request: unlimited, granted: 0, pending: 1 }
  - { request: limited, firstGrant: [3, 3.2] }
