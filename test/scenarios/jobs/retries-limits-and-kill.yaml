nodes: [{ name: n1, cpu: 32, memory: 16Gi }]
until: 10m
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: fails, duration: 1s, exitCode: 7, retries: 2 }] } }
  - { at: 0s, submit: { name: b, requests: [{ id: slow, duration: 1h, timeLimit: 20s }] } }
  - { at: 0s, submit: { name: c, requests: [{ id: sweep, count: 7, maxRunning: 3, duration: 10s }] } }
  - { at: 0s, submit: { name: d, requests: [{ id: service, duration: 100s, retries: always }] } }
  - { at: 250s, kill: d }
x-expect:
  - { request: fails, ended: { FAILED: 3 } }
  - { request: slow, ended: { TIME_LIMIT: 1 }, firstEnd: [20, 20.2] }
  - { request: sweep, at: 15s, running: 3, ended: { COMPLETED: 7 }, lastGrant: [20, 20.2] }
  - { request: service, ended: { COMPLETED: 2, KILLED: 1 } }
