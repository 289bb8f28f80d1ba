# The first in line asks for more than its guarantee, so it can only reserve, and its room never comes.
nodes: [{ name: n1, cpu: 10, memory: 64Gi }]
queues: [{ name: borrower, guarantee: 40% }, { name: small, guarantee: 20% }, { name: owner, guarantee: 40% }]
steps:
  - { at: 0s, submit: { name: a, queue: borrower, requests: [{ id: lent, count: 8 }] } }
  - { at: 1s, submit: { name: b, queue: small, requests: [{ id: large, cpu: 5 }] } }
  - { at: 5s, submit: { name: c, queue: owner, requests: [{ id: claim, count: 4 }] } }
x-expect:
  - { request: claim, granted: 4, lastGrant: [5, 22] }
  - { request: lent, ended: { PREEMPTED: 2 } }
