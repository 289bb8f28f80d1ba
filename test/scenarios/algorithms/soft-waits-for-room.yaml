nodes: [{ name: n1, cpu: 2, memory: 16Gi }]
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: shy, count: 3, algorithm: soft, constraint: "NOTIN,NODE,shy" }] } }
x-expect:
  - { request: shy, granted: 2, pending: 1, rejected: [] }
