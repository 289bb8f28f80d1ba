nodes: [{ name: n1, cpu: 10, memory: 64Gi }]
queues: [{ name: borrower, guarantee: 10% }, { name: owner, userMax: 20% }]
steps:
  - { at: 0s, submit: { name: a, queue: borrower, requests: [{ id: borrower, count: 10 }] } }
  - { at: 1s, submit: { name: b, queue: owner, requests: [{ id: owner, count: 6 }] } }
x-expect:
  - { request: borrower, ended: { PREEMPTED: 2 } }
  - { request: owner, granted: 2 }
