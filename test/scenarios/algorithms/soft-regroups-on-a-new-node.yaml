nodes: [{ name: n, count: 6, cpu: 3, memory: 64Gi }]
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: x, count: 6, constraint: "IN,NODE,x", algorithm: soft }] } }
x-expect:
  - { request: x, perNode: [3, 3], broke: [1, 0, 0, 0, 0, 0] }
