nodes: [{ name: n1, cpu: 8, memory: 16Gi }]
queues: [{ name: small, max: { cpu: 1 } }, { name: large }]
steps:
  - { at: 0s, submit: { name: a, queue: small, requests: [{ id: first, duration: 100s }] } }
  - { at: 1s, submit: { name: b, queue: small, requests: [{ id: sweep, count: 4, duration: 20s }] } }
  - { at: 5s, update: { application: b, queue: large, maxRunning: 2 } }
  - { at: 10s, update: { application: b, count: 8, maxRunning: 3 } }
  - { at: 15s, killIndexes: { application: b, indexes: "0,7" } }
  - { at: 20s, update: { application: b, maxRunning: 0 } }
x-expect:
  - { request: sweep, at: 6s, running: 2 }
  - { request: sweep, at: 16s, running: 3 }
  - { request: sweep, at: 21s, running: 6, ended: { KILLED: 1, COMPLETED: 6 } }
