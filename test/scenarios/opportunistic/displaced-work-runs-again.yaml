nodes: [{ name: n1, cpu: 3, memory: 16Gi }]
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: older, duration: 30s, execution: opportunistic }] } }
  - { at: 1s, submit: { name: b, requests: [{ id: newer, duration: 30s, execution: opportunistic }] } }
  - { at: 2s, submit: { name: c, requests: [{ id: owned, cpu: 2, duration: 5s }] } }
x-expect:
  - { request: older, ended: { COMPLETED: 1 } }
  - { request: newer, ended: { DISPLACED: 1, COMPLETED: 1 }, lastEnd: [37, 38] }
