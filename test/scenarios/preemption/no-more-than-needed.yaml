# One large victim is enough, and the job gets it back at no cost in retries.
nodes: [{ name: n1, cpu: 12, memory: 64Gi }]
queues: [{ name: borrower, guarantee: 10% }, { name: owner, guarantee: 90% }]
steps:
  - { at: 0s, submit: { name: a, queue: borrower, requests: [{ id: borrower, count: 3, cpu: 4 }] } }
  - { at: 1s, submit: { name: b, queue: owner, requests: [{ id: owner, count: 3, duration: 10s }] } }
x-expect:
  - { request: borrower, ended: { PREEMPTED: 1 }, granted: 4, at: 50s, running: 3 }
  - { request: owner, ended: { COMPLETED: 3 }, lastGrant: [16, 16.5] }
