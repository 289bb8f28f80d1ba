nodes: [{ name: n, count: 4, cpu: 1, memory: 16Gi }]
steps:
  - {
      at: 0s,
      submit: { name: a, requests: [{ id: ring, count: 3, gang: g, prefer: { nodes: [n1, n2, n3] }, duration: 2m }] },
    }
  - { at: 10s, loseNode: n2 }
x-expect:
  - { request: ring, granted: 6, completed: 3, at: 90s, nodes: { n1: 1, n3: 1, n4: 1 } }
