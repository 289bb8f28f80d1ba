# With 4 cores reserved for it on big, the user still gets all 6 of the limit's cores that are free elsewhere.
nodes: [{ name: big, cpu: 6, memory: 16Gi }, { name: small, count: 6, cpu: 1, memory: 16Gi }]
queues: [{ name: default, order: fifo, userMax: 50% }]
steps:
  - { at: 0s, submit: { name: a, user: ana, requests: [{ id: running, cpu: 3 }] } }
  - { at: 1s, submit: { name: b, user: bo, requests: [{ id: wide, cpu: 4 }] } }
  - { at: 2s, submit: { name: c, user: bo, requests: [{ id: narrow, count: 6, where: node != big }] } }
x-expect:
  - { request: narrow, granted: 6 }
