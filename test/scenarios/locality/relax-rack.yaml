nodes:
  - { name: home, count: 2, rack: r1, cpu: 1, memory: 4Gi }
  - { name: far, rack: r2, cpu: 8, memory: 16Gi }
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: task, count: 4, prefer: { nodes: [home1], relax: rack } }] } }
x-expect:
  - { request: task, nodes: { home1: 1, home2: 1 }, lastGrant: [3, 3.2], pending: 2 }
