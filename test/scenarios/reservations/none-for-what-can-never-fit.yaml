# One is larger than the node, one than its queue's max, and one matches no node.
nodes: [{ name: n1, cpu: 8, memory: 16Gi }]
queues: [{ name: default, order: fifo }, { name: small, guarantee: 50%, max: 50% }]
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: running, cpu: 4 }] } }
  - {
      at: 1s,
      submit: { name: b, priority: 5, requests: [{ id: never, cpu: 9 }, { id: never-here, cpu: 5, where: tpu }] },
    }
  - { at: 1s, submit: { name: c, queue: small, requests: [{ id: over-max, cpu: 5 }] } }
  - { at: 2s, submit: { name: d, requests: [{ id: modest, count: 4 }] } }
x-expect:
  - { request: modest, granted: 4, lastGrant: [2, 2.2] }
  - { request: over-max, pending: 1 }
