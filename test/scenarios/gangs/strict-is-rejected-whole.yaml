nodes: [{ name: n, count: 2, cpu: 2, memory: 16Gi }]
steps:
  - at: 0s
    submit:
      name: a
      requests: [{ id: chief, gang: g, algorithm: strict }, { id: worker, count: 4, gang: g, algorithm: strict }]
x-expect:
  - { request: chief, granted: 0, rejected: [[1, COULD_NOT_PLACE_ON_NODE]] }
  - { request: worker, granted: 0, rejected: [[4, COULD_NOT_PLACE_ON_NODE]] }
