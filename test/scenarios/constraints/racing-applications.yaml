latency: 20ms
nodes: [{ name: n, count: 5, cpu: 8, memory: 16Gi }]
x-solo: &solo [{ id: solo, count: 2, constraint: "NOTIN,NODE,all/solo" }]
steps:
  - { at: 0s, submit: { name: ash, requests: *solo } }
  - { at: 0s, submit: { name: birch, requests: *solo } }
  - { at: 0s, submit: { name: cedar, requests: *solo } }
  - { at: 0s, submit: { name: elm, requests: *solo } }
  - { at: 10ms, submit: { name: fir, requests: *solo } }
x-expect:
  - { request: solo, perNode: [1, 1, 1, 1, 1], pending: 5 }
