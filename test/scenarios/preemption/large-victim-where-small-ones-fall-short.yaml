# The borrower can spare 4 cores: the large container, but not that and the newest too.
nodes: [{ name: n1, cpu: 10, memory: 64Gi }]
queues: [{ name: borrower, guarantee: 60% }, { name: owner }]
steps:
  - { at: 0s, submit: { name: a, queue: borrower, requests: [{ id: base, cpu: 5 }, { id: large, cpu: 4 }] } }
  - { at: 1s, submit: { name: b, queue: borrower, requests: [{ id: newest }] } }
  - { at: 2s, submit: { name: c, queue: owner, requests: [{ id: claim, cpu: 4 }] } }
x-expect:
  - { request: large, ended: { PREEMPTED: 1 } }
  - { request: newest, ended: {} }
  - { request: claim, firstGrant: [17, 17.5] }
