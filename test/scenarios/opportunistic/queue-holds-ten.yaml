nodes: [{ name: n1, cpu: 1, memory: 16Gi }]
until: 10m
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: owned, duration: 20s }] } }
  - { at: 1s, submit: { name: b, requests: [{ id: spare, count: 14, duration: 1s, execution: opportunistic }] } }
x-expect:
  - { request: spare, at: 1.5s, held: 10, completed: 14, pending: 0 }
