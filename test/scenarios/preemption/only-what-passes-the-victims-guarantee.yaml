# The borrower's guarantee covers one of its containers and not both. So it loses one, and keeps the other.
nodes: [{ name: n1, cpu: 8, memory: 64Gi }]
queues: [{ name: borrower, guarantee: 51% }, { name: owner, guarantee: 49% }]
steps:
  - { at: 0s, submit: { name: a, queue: borrower, requests: [{ id: borrower, count: 2, cpu: 4 }] } }
  - { at: 1s, submit: { name: b, queue: owner, requests: [{ id: owner, count: 3 }] } }
until: 5m
x-expect:
  - { request: borrower, ended: { PREEMPTED: 1 } }
  - { request: owner, granted: 3, ended: {} }
