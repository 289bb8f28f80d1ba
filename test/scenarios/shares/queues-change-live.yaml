nodes: [{ name: n1, cpu: 10, memory: 16Gi }]
queues: [{ name: kept, guarantee: 20%, max: 20% }, { name: removed }]
steps:
  - { at: 0s, submit: { name: a, queue: kept, requests: [{ id: kept, count: 9 }] } }
  - { at: 0s, submit: { name: b, queue: removed, requests: [{ id: draining, count: 2, duration: 30s }] } }
  - { at: 5s, applyQueues: [{ name: kept, guarantee: 20%, max: 60% }] }
  - { at: 6s, submit: { name: too-late, queue: removed, requests: [{ id: late }] } }
x-refused: [too-late]
x-expect:
  - { request: kept, at: 4s, running: 2, granted: 6, lastGrant: [5, 5.2] }
  - { request: draining, ended: { COMPLETED: 2 } }
