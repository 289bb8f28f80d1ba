# n1 breaks both parts and has the most room, n2 breaks one, and n3 none.
nodes:
  - { name: n1, cpu: 16, memory: 16Gi }
  - { name: n2, cpu: 2, memory: 16Gi }
  - { name: n3, cpu: 1, memory: 16Gi }
steps:
  - at: 0s
    submit:
      name: a
      requests: [{ id: both, tags: [red, green], where: node=n1 }, { id: red, where: node=n2 }]
  - at: 1s
    ask:
      application: a
      requests: [{ id: shy, count: 2, algorithm: soft, constraint: "AND(NOTIN,NODE,red:NOTIN,NODE,green)" }]
x-expect:
  - { request: shy, nodes: { n2: 1, n3: 1 }, broke: [1, 0], rejected: [] }
