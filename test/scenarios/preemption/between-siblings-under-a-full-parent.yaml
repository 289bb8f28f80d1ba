# The cluster has room, but the parent is at its max.
nodes: [{ name: n1, cpu: 16, memory: 64Gi }]
queues:
  - { name: lab, guarantee: 50%, max: 50%, queues: [{ name: borrower }, { name: owner }] }
  - { name: idle }
steps:
  - { at: 0s, submit: { name: a, queue: borrower, requests: [{ id: borrower, count: 8 }] } }
  - { at: 1s, submit: { name: b, queue: owner, requests: [{ id: owner, count: 3 }] } }
x-expect:
  - { request: borrower, ended: { PREEMPTED: 3 } }
  - { request: owner, granted: 3, lastGrant: [16, 16.5] }
