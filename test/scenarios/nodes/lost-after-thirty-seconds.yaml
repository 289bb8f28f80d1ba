nodes: [{ name: n, count: 4, cpu: 2, memory: 16Gi }]
until: 2h
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: work, prefer: { nodes: [n1] } }] } }
  - { at: 1h, loseNode: n1 }
x-expect:
  - { request: work, ended: { NODE_LOST: 1 }, firstEnd: [3629, 3632], granted: 2, at: 90m, running: 1 }
