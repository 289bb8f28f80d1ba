nodes: [{ name: n1, cpu: 4, memory: 16Gi }]
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: running, cpu: 2, duration: 20s }] } }
  - { at: 1s, submit: { name: b, requests: [{ id: earlier, cpu: 4, duration: 10s }] } }
  - { at: 2s, submit: { name: c, priority: 1, requests: [{ id: higher, cpu: 3, duration: 10s }] } }
x-expect:
  - { request: higher, firstGrant: [20, 20.2] }
  - { request: earlier, firstGrant: [30, 30.3] }
