nodes: [{ name: n, count: 4, cpu: 16, memory: 64Gi }]
x-everywhere: &everywhere { count: 4, maxPerNode: 1 }
steps:
  - at: 0s
    submit:
      name: app
      requests:
        - { id: red, count: 2, maxPerNode: 1, where: "node in (n1, n2)" }
        - { id: green, count: 2, maxPerNode: 1, where: "node in (n2, n3)" }
  - at: 1s
    ask:
      application: app
      requests:
        - { <<: *everywhere, id: both, constraint: "IN,NODE,red,green" }
        - { <<: *everywhere, id: neither, constraint: "NOTIN,NODE,red,green" }
        - { <<: *everywhere, id: one-of-each, constraint: "CARDINALITY,NODE,red,green,1,1" }
x-expect:
  - { request: both, nodes: { n2: 1 } }
  - { request: neither, nodes: { n4: 1 } }
  - { request: one-of-each, nodes: { n2: 1 } }
