nodes:
  - { name: near, rack: r1, cpu: 1, memory: 4Gi }
  - { name: far, rack: r2, cpu: 8, memory: 16Gi }
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: no-node, count: 2, prefer: { nodes: [gone], racks: [r1] } }] } }
  - { at: 10s, submit: { name: b, requests: [{ id: no-place, prefer: { nodes: [gone], racks: [r9] } }] } }
x-expect:
  - { request: no-node, at: 0.2s, nodes: { near: 1 } }
  - { request: no-node, nodes: { near: 1, far: 1 }, lastGrant: [3, 3.2] }
  - { request: no-place, firstGrant: [10, 10.1] }
