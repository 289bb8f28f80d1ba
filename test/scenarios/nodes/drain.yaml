# n1 keeps what it has and gets nothing new. n2 loses its container at the deadline.
nodes: [{ name: n, count: 3, cpu: 4, memory: 16Gi }]
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: stays, where: node=n1 }, { id: moves, prefer: { nodes: [n2] } }] } }
  - { at: 5s, drainNode: n1 }
  - { at: 5s, drainNode: { name: n2, deadline: 10s } }
  - { at: 6s, submit: { name: b, requests: [{ id: later, where: node=n1 }] } }
  - { at: 40s, undrainNode: n1 }
x-expect:
  - { request: stays, ended: {} }
  - { request: moves, ended: { DRAINED: 1 }, firstEnd: [15, 15.2], at: 30s, nodes: { n3: 1 } }
  - { request: later, firstGrant: [40, 40.2] }
