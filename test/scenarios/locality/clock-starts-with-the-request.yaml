nodes:
  - { name: home, count: 2, rack: r1, cpu: 1, memory: 4Gi }
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: fill, where: node=home1 }] } }
  - { at: 30s, ask: { application: a, requests: [{ id: task, prefer: { nodes: [home1] } }] } }
x-expect:
  - { request: task, nodes: { home2: 1 }, firstGrant: [33, 33.2] }
