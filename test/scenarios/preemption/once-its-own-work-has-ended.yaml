# At first the large container would take its queue past the guarantee. After 10 s it would not.
nodes: [{ name: n1, cpu: 10, memory: 64Gi }]
queues: [{ name: borrower }, { name: owner }]
steps:
  - { at: 0s, submit: { name: a, queue: borrower, requests: [{ id: lent, count: 8 }] } }
  - { at: 0s, submit: { name: b, queue: owner, requests: [{ id: early, count: 2, duration: 10s }] } }
  - { at: 1s, submit: { name: c, queue: owner, requests: [{ id: large, cpu: 5 }] } }
x-expect:
  - { request: large, firstGrant: [25, 26.5] }
  - { request: lent, ended: { PREEMPTED: 3 } }
