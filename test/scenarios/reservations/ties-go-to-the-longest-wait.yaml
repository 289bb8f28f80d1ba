nodes: [{ name: n1, cpu: 4, memory: 16Gi }]
steps:
  - { at: 0s, submit: { name: a, user: ana, requests: [{ id: running, cpu: 2, duration: 10s }] } }
  - { at: 1s, submit: { name: z, user: zoe, requests: [{ id: first, cpu: 4, duration: 10s }] } }
  - { at: 2s, submit: { name: b, user: bo, requests: [{ id: second, cpu: 4, duration: 10s }] } }
  - { at: 3s, submit: { name: m, user: max, requests: [{ id: third, cpu: 4, duration: 10s }] } }
x-expect:
  - { request: first, firstGrant: [10, 10.2] }
  - { request: second, firstGrant: [20, 20.3] }
  - { request: third, firstGrant: [30, 30.4] }
