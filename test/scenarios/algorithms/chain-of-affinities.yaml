nodes: [{ name: n, count: 4, cpu: 4, memory: 16Gi }]
steps:
  - at: 0s
    submit:
      name: a
      requests:
        - { id: front, algorithm: strict, constraint: "IN,NODE,middle", priority: 9 }
        - { id: middle, algorithm: strict, constraint: "IN,NODE,back" }
        - { id: back, algorithm: strict }
x-expect:
  - { request: front, granted: 1, sameNodesAs: back }
  - { request: middle, granted: 1, sameNodesAs: back }
