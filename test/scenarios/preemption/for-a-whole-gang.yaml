nodes: [{ name: n, count: 4, cpu: 2, memory: 16Gi }]
queues: [{ name: borrower }, { name: owner }]
steps:
  - { at: 0s, submit: { name: a, queue: borrower, requests: [{ id: borrower, count: 8 }] } }
  - { at: 1s, submit: { name: b, queue: owner, requests: [{ id: gang, count: 2, cpu: 2, gang: g }] } }
x-expect:
  - { request: borrower, ended: { PREEMPTED: 4 }, perNode: [2, 2], at: 30s }
  - { request: gang, granted: 2, firstGrant: [16, 16.5] }
