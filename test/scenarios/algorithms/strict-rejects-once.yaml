nodes: [{ name: n, count: 3, cpu: 2, memory: 16Gi }]
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: many, count: 10, algorithm: strict }] } }
  - { at: 0.5s, addNode: { name: late, cpu: 8, memory: 16Gi } }
x-expect:
  - { request: many, granted: 6, pending: 0, rejected: [[4, COULD_NOT_PLACE_ON_NODE]] }
