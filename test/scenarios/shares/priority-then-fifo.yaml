queues: [{ name: default, order: fifo }]
steps:
  - {
      at: 0s,
      submit: { name: oldest, user: ana, requests: [{ id: minor, count: 3 }, { id: major, count: 3, priority: 1 }] },
    }
  - { at: 1s, submit: { name: younger, user: bo, requests: [{ id: younger, count: 3 }] } }
  - { at: 2s, submit: { name: urgent, user: cy, priority: 2, requests: [{ id: urgent, count: 3 }] } }
  - { at: 3s, addNode: { name: n1, cpu: 7, memory: 64Gi } }
x-expect:
  - { request: urgent, granted: 3 }
  - { request: major, granted: 3 }
  - { request: minor, granted: 1 }
  - { request: younger, granted: 0 }
