# The cluster has room to spare, but not where these applications can run.
nodes:
  - { name: fast, cpu: 6, memory: 64Gi, attributes: { ssd: true } }
  - { name: n, count: 4, cpu: 32, memory: 64Gi }
steps:
  - { at: 0s, submit: { name: a, user: a, requests: [{ id: a, count: 6, where: ssd }] } }
  - { at: 0s, submit: { name: b, user: b, requests: [{ id: b, count: 6, where: ssd }] } }
  - { at: 0s, submit: { name: c, user: c, requests: [{ id: c, count: 6, where: ssd }] } }
x-expect:
  - { request: a, granted: 2 }
  - { request: b, granted: 2 }
  - { request: c, granted: 2 }
