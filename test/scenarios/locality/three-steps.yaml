# One place on the named node, three in its rack and the named rack, and the rest anywhere.
nodes:
  - { name: home, count: 2, rack: r1, cpu: 1, memory: 4Gi }
  - { name: named, rack: r2, cpu: 2, memory: 4Gi }
  - { name: far, rack: r3, cpu: 8, memory: 16Gi }
steps:
  - { at: 10s, submit: { name: a, requests: [{ id: task, count: 6, prefer: { nodes: [home1], racks: [r2] } }] } }
x-expect:
  - { request: task, at: 10.1s, nodes: { home1: 1 } }
  - { request: task, at: 12.9s, nodes: { home1: 1 } }
  - { request: task, at: 13.2s, nodes: { home1: 1, home2: 1, named: 2 } }
  - { request: task, at: 15.9s, running: 4 }
  - { request: task, at: 16.2s, nodes: { home1: 1, home2: 1, named: 2, far: 2 }, pending: 0 }
