# One member would do, but the whole gang would take its queue below its guarantee.
nodes: [{ name: n, count: 2, cpu: 2, memory: 16Gi }]
queues: [{ name: borrower }, { name: owner }]
steps:
  - { at: 0s, submit: { name: a, queue: borrower, requests: [{ id: gang, count: 4, gang: g }] } }
  - { at: 1s, submit: { name: b, queue: owner, requests: [{ id: owner }] } }
x-expect:
  - { request: gang, ended: {} }
  - { request: owner, pending: 1 }
