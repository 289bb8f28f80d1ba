# Half of the queue's 12 cores for each user, across that user's applications.
nodes: [{ name: n1, cpu: 24, memory: 64Gi }]
queues: [{ name: default, guarantee: 50%, max: 50%, userMax: 50% }]
steps:
  - { at: 0s, submit: { name: a, user: ana, requests: [{ id: ana, count: 5 }] } }
  - { at: 0s, submit: { name: b, user: ana, requests: [{ id: ana, count: 5 }] } }
  - { at: 1s, submit: { name: c, user: bo, requests: [{ id: bo, count: 4 }] } }
x-expect:
  - { request: ana, granted: 6, pending: 4, reason: ana }
  - { request: bo, granted: 4 }
