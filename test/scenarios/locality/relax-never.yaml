# The rack of a named node is not itself named.
nodes:
  - { name: home, count: 2, rack: r1, cpu: 1, memory: 4Gi }
  - { name: named, rack: r2, cpu: 1, memory: 4Gi }
  - { name: far, rack: r3, cpu: 8, memory: 16Gi }
steps:
  - {
      at: 0s,
      submit: { name: a, requests: [{ id: task, count: 4, prefer: { nodes: [home1], racks: [r2], relax: never } }] },
    }
x-expect:
  - { request: task, nodes: { home1: 1, named: 1 }, pending: 2 }
