# Of four requests that each have a victim, one is cancelled, one killed and one placed elsewhere.
nodes: [{ name: n1, cpu: 8, memory: 16Gi }]
queues: [{ name: borrower, guarantee: 10% }, { name: owner }]
steps:
  - { at: 0s, submit: { name: a, queue: borrower, requests: [{ id: borrower, count: 8 }] } }
  - { at: 1s, submit: { name: b, queue: owner, requests: [{ id: cancelled }, { id: insists, where: node=n1 }] } }
  - { at: 1s, submit: { name: c, queue: owner, requests: [{ id: killed }] } }
  - { at: 1s, submit: { name: d, queue: owner, requests: [{ id: elsewhere }] } }
  - { at: 4s, cancel: { application: b, request: cancelled } }
  - { at: 5s, kill: c }
  - { at: 6s, addNode: { name: late, cpu: 1, memory: 16Gi } }
x-expect:
  - { request: borrower, ended: { PREEMPTED: 1 } }
  - { request: elsewhere, nodes: { late: 1 }, firstGrant: [6, 6.2] }
  - { request: insists, firstGrant: [16, 16.5] }
