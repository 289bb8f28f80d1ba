# Both priorities count as 5 between users, so the later one takes no kept room. Its own user's is another matter.
until: 2m
nodes: [{ name: n1, cpu: 4, memory: 16Gi }]
queues: [{ name: default, maxPriority: 5 }]
steps:
  - { at: 0s, submit: { name: a, user: ana, requests: [{ id: running, cpu: 2, duration: 20s }] } }
  - { at: 1s, submit: { name: b, user: bo, priority: 5, requests: [{ id: wide, cpu: 4, duration: 10s }] } }
  - { at: 2s, submit: { name: c, user: cy, priority: 1000, requests: [{ id: pushy, duration: 1m }] } }
  - { at: 3s, submit: { name: d, user: bo, priority: 1000, requests: [{ id: own, duration: 5s }] } }
x-expect:
  - { request: own, firstGrant: [3, 3.2] }
  - { request: wide, firstGrant: [20, 20.2] }
  - { request: pushy, firstGrant: [30, 30.3] }
