nodes: [{ name: n1, cpu: 8, memory: 16Gi }]
queues: [{ name: default, guarantee: 25%, max: 25%, userMax: 100% }]
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: spare, count: 8, execution: opportunistic }] } }
  - { at: 5s, submit: { name: b, requests: [{ id: owned, count: 3 }] } }
x-expect:
  - { request: spare, at: 4s, running: 8, ended: { DISPLACED: 2 } }
  - { request: owned, granted: 2, lastGrant: [5, 5.1], at: 6s, running: 2 }
