nodes: [{ name: n1, cpu: 1, memory: 16Gi }]
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: running, duration: 10s }] } }
  - { at: 1s, submit: { name: b, requests: [{ id: held, duration: 10s }] } }
  - { at: 2s, submit: { name: c, requests: [{ id: plain, duration: 10s }, { id: urgent, duration: 10s }] } }
  - { at: 3s, submit: { name: d, requests: [{ id: raised, duration: 10s }] } }
  - { at: 4s, hold: b }
  - { at: 5s, update: { application: d, priority: 1 } }
  - { at: 6s, update: { application: c, request: urgent, priority: 1 } }
  - { at: 60s, release: b }
x-expect:
  - { request: raised, firstGrant: [10, 10.2] }
  - { request: urgent, firstGrant: [20, 20.3] }
  - { request: plain, firstGrant: [30, 30.4] }
  - { request: held, firstGrant: [60, 60.1] }
