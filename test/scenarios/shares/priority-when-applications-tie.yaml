# Both applications hold nothing when the room frees, and the major request has the size of the other's older one.
nodes: [{ name: n1, cpu: 2, memory: 16Gi }]
steps:
  - { at: 0s, submit: { name: full, requests: [{ id: full, cpu: 2, duration: 5s }] } }
  - { at: 1s, submit: { name: a, requests: [{ id: minor, memory: 1Gi }] } }
  - { at: 2s, submit: { name: b, requests: [{ id: other, memory: 2Gi }] } }
  - { at: 3s, ask: { application: a, requests: [{ id: major, memory: 2Gi, priority: 1 }] } }
x-expect:
  - { request: major, granted: 1 }
  - { request: other, granted: 1 }
  - { request: minor, granted: 0 }
