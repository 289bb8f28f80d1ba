# Nothing has a time limit. What is in the way has run for 10 minutes, so it is expected to run for 10 more.
until: 30m
nodes: [{ name: n1, cpu: 8, memory: 16Gi }]
steps:
  - { at: 0s, submit: { name: a, user: ana, requests: [{ id: running, cpu: 4, duration: 630s }] } }
  - { at: 0s, submit: { name: b, user: bo, requests: [{ id: past-brief, duration: 20s }] } }
  - { at: 0s, submit: { name: c, user: cy, requests: [{ id: past-slow, duration: 599s }] } }
  - { at: 600s, submit: { name: d, user: di, requests: [{ id: wide, cpu: 8, duration: 10s }] } }
  - { at: 605s, submit: { name: e, user: cy, requests: [{ id: slow, duration: 599s }] } }
  - { at: 606s, submit: { name: f, user: eve, requests: [{ id: unknown, duration: 20s }] } }
  - { at: 607s, submit: { name: g, user: bo, requests: [{ id: service, retries: always }] } }
  - { at: 608s, submit: { name: h, user: bo, requests: [{ id: brief, count: 100, duration: 20s }] } }
x-expect:
  - { request: brief, firstGrant: [608, 608.2] }
  # The loan ends with the work that was in the way, so only the borrowers that run then are waited for.
  - { request: wide, firstGrant: [648, 649] }
  - { request: slow, firstGrant: [658, 660] }
  - { request: unknown, firstGrant: [658, 660] }
  - { request: service, firstGrant: [658, 660] }
