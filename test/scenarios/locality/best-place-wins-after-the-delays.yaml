# Long after it could go anywhere, room opens on three nodes at once.
nodes:
  - { name: home, count: 2, rack: r1, cpu: 1, memory: 4Gi }
  - { name: far, rack: r2, cpu: 6, memory: 16Gi }
steps:
  - { at: 0s, submit: { name: filler, requests: [{ id: fill, count: 8 }] } }
  - { at: 1s, submit: { name: a, requests: [{ id: task, count: 2, prefer: { nodes: [home2] } }] } }
  - { at: 20s, kill: filler }
x-expect:
  - { request: task, nodes: { home1: 1, home2: 1 }, lastGrant: [20, 20.2] }
