nodes: [{ name: n1, cpu: 10, memory: 64Gi }]
queues: [{ name: borrower, guarantee: 10% }, { name: owner }]
steps:
  - { at: 0s, submit: { name: a, queue: borrower, requests: [{ id: small, count: 2 }] } }
  - { at: 1s, submit: { name: b, queue: borrower, requests: [{ id: large, cpu: 8 }] } }
  - { at: 2s, submit: { name: c, queue: owner, requests: [{ id: claim }] } }
x-expect:
  - { request: small, ended: { PREEMPTED: 1 } }
  - { request: large, ended: {} }
  - { request: claim, firstGrant: [17, 17.5] }
