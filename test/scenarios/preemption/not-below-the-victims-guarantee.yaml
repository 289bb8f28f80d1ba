# The borrower is 2 cores over, but losing a container of 4 would leave it under.
nodes: [{ name: n1, cpu: 8, memory: 64Gi }]
queues: [{ name: borrower, guarantee: 75% }, { name: owner, guarantee: 25% }]
steps:
  - { at: 0s, submit: { name: a, queue: borrower, requests: [{ id: borrower, count: 2, cpu: 4 }] } }
  - { at: 1s, submit: { name: b, queue: owner, requests: [{ id: owner }] } }
x-expect:
  - { request: borrower, ended: {} }
  - { request: owner, pending: 1 }
