# The queue falls below its guarantee, but could not run the gang within it, and so cannot take the room back.
nodes: [{ name: n, count: 5, cpu: 4, memory: 16Gi }]
queues: [{ name: borrower, guarantee: 10% }, { name: owner }]
steps:
  - { at: 0s, submit: { name: a, queue: borrower, requests: [{ id: gang, count: 20, gang: g }] } }
  - { at: 1s, submit: { name: b, queue: owner, requests: [{ id: owner, count: 2 }] } }
until: 5m
x-expect:
  - { request: gang, ended: { PREEMPTED: 20 }, pending: 20 }
  - { request: owner, granted: 2, ended: {}, lastGrant: [16, 16.5] }
