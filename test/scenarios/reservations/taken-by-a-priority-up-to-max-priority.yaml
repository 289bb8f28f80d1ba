# A priority of 1000 counts as 5 between users, which is still more than the holder's.
until: 2m
nodes: [{ name: n1, cpu: 4, memory: 16Gi }]
queues: [{ name: default, maxPriority: 5 }]
steps:
  - { at: 0s, submit: { name: a, user: ana, requests: [{ id: running, cpu: 2, duration: 20s }] } }
  - { at: 1s, submit: { name: b, user: bo, priority: 4, requests: [{ id: wide, cpu: 4, duration: 10s }] } }
  - { at: 2s, submit: { name: c, user: cy, priority: 1000, requests: [{ id: higher, duration: 30s }] } }
x-expect:
  - { request: higher, firstGrant: [2, 2.2] }
  - { request: wide, firstGrant: [32, 32.3] }
