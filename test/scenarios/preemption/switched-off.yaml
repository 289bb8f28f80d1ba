nodes: [{ name: n1, cpu: 4, memory: 16Gi }]
queues: [{ name: safe, preemptible: false, queues: [{ name: child }] }, { name: owner }]
steps:
  - { at: 0s, submit: { name: a, queue: child, requests: [{ id: borrower, count: 4 }] } }
  - { at: 1s, submit: { name: b, queue: owner, requests: [{ id: owner }] } }
x-expect:
  - { request: borrower, ended: {} }
  - { request: owner, pending: 1 }
