nodes: [{ name: g, cpu: 8, memory: 64Gi, gpu: 2 }]
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: decimal, count: 3, gpu: 0.3333 }] } }
  - { at: 1s, submit: { name: b, requests: [{ id: fraction, count: 4, gpu: 1/3 }] } }
x-expect:
  - { request: decimal, granted: 3 }
  - { request: fraction, granted: 3, pending: 1 }
