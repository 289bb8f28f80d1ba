nodes: [{ name: n, count: 2, cpu: 2, memory: 16Gi }]
queues: [{ name: borrower, guarantee: 0% }, { name: owner }]
steps:
  - { at: 0s, submit: { name: a, queue: borrower, requests: [{ id: gang, count: 4, gang: g }] } }
  - { at: 1s, submit: { name: b, queue: owner, requests: [{ id: owner }] } }
x-expect:
  - { request: gang, ended: { PREEMPTED: 4 }, pending: 4 }
  - { request: owner, firstGrant: [16, 16.5] }
