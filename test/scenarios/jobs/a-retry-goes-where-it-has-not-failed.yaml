nodes:
  - { name: n, count: 4, cpu: 8, memory: 32Gi }
queues:
  - { name: default, strategy: pack }
steps:
  # Each index takes every node once, and then every node once more.
  - { at: 0s, submit: { name: a, requests: [{ id: alone, count: 3, duration: 1s, exitCode: 1, retries: 7 }] } }
  - { at: 5m, submit: { name: b, requests: [{ id: gang, gang: g, count: 2, duration: 1s, exitCode: 1, retries: 3 }] } }
  - { at: 10m, submit: { name: c, requests: [{ id: pinned, where: node=n2, duration: 1s, exitCode: 1, retries: 6 }] } }
x-expect:
  - { request: alone, nodes: { n1: 6, n2: 6, n3: 6, n4: 6 } }
  - { request: gang, nodes: { n1: 2, n2: 2, n3: 2, n4: 2 } }
  - { request: pinned, nodes: { n2: 7 } }
