# The running container has no time limit, so the reservation keeps others out only for its patience of a minute.
until: 10m
nodes: [{ name: n1, cpu: 7, memory: 16Gi }]
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: running, cpu: 4, duration: 5m }] } }
  - { at: 1s, submit: { name: b, requests: [{ id: wide, cpu: 7 }] } }
  - { at: 2s, submit: { name: c, requests: [{ id: unlimited, duration: 1m }] } }
  - { at: 3s, submit: { name: d, requests: [{ id: brief, timeLimit: 20s, duration: 10s }] } }
x-expect:
  - { request: brief, firstGrant: [3, 3.2] }
  - { request: unlimited, firstGrant: [62, 62.2] }
  - { request: wide, firstGrant: [300, 300.2] }
