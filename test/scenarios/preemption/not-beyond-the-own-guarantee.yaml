nodes: [{ name: n1, cpu: 10, memory: 64Gi }]
queues: [{ name: borrower, guarantee: 10% }, { name: owner, guarantee: 30% }, { name: idle, guarantee: 60% }]
steps:
  - { at: 0s, submit: { name: a, queue: borrower, requests: [{ id: borrower, count: 10 }] } }
  - { at: 1s, submit: { name: b, queue: owner, requests: [{ id: owner, cpu: 4 }] } }
x-expect:
  - { request: borrower, ended: {} }
  - { request: owner, pending: 1 }
