nodes: [{ name: n1, cpu: 16, memory: 64Gi, gpu: 4, resources: { seats: 3 } }]
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: part, gpu: 0.1 }] } }
  - { at: 1s, submit: { name: b, requests: [{ id: pair, count: 2, gpu: 2, algorithm: strict }] } }
  - { at: 2s, submit: { name: c, requests: [{ id: seat, count: 5, resources: { seats: 1 } }] } }
x-expect:
  - { request: pair, granted: 1 }
  - { request: seat, granted: 3, pending: 2 }
