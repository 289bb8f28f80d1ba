latency: 20ms
nodes: [{ name: n, count: 3, cpu: 2, memory: 16Gi }]
x-gang: &gang [{ id: gang, count: 4, gang: g, duration: 10s }]
steps:
  - { at: 0s, submit: { name: ash, requests: *gang } }
  - { at: 0s, submit: { name: birch, requests: *gang } }
  - { at: 0s, submit: { name: cedar, requests: *gang } }
x-expect:
  - { request: gang, at: 5s, held: 4 }
  - { request: gang, at: 15s, held: 4, completed: 12, lastEnd: [30, 31] }
