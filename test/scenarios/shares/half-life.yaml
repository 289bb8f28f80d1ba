# By present use the two would get two cores each.
nodes: [{ name: n, count: 4, cpu: 1, memory: 16Gi }]
queues: [{ name: default, halfLife: 10m }]
steps:
  - { at: 0s, submit: { name: a, user: ana, requests: [{ id: old, count: 500, duration: 1m }] } }
  - { at: 570s, submit: { name: b, user: bo, requests: [{ id: new, count: 500, duration: 1m }] } }
until: 20m
x-expect:
  - { request: new, at: 700s, running: 4 }
  # After six minutes their pasts are equal, and they share again.
  - { request: old, granted: 48 }
