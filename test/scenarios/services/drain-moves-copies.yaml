# The first drain finds no other node and is lifted. In the second, the copies move one after the other.
nodes: [{ name: n1, cpu: 4, memory: 16Gi }]
until: 100s
steps:
  - {
      at: 0s,
      submit:
        {
          name: site,
          requests: [{ id: web, count: 2, retries: always, health: { command: "true", every: 2s, startup: 20s } }],
        },
    }
  - { at: 10s, drainNode: n1 }
  - { at: 20s, undrainNode: n1 }
  - { at: 30s, addNode: { name: n2, cpu: 4, memory: 16Gi } }
  - { at: 40s, drainNode: n1 }
x-expect:
  - { request: web, at: 39s, nodes: { n1: 2 } }
  - { request: web, at: 41s, nodes: { n1: 2, n2: 1 } }
  - { request: web, at: 43s, nodes: { n1: 1, n2: 2 } }
  - { request: web, at: 90s, nodes: { n2: 2 }, granted: 4, ended: { DRAINED: 2 }, pending: 0 }
