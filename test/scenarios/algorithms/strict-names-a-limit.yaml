nodes: [{ name: n, count: 2, cpu: 5, memory: 16Gi }]
queues: [{ name: default, userMax: 40% }]
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: many, count: 7, algorithm: strict }] } }
x-expect:
  - { request: many, granted: 4, rejected: [[3, COULD_NOT_SCHEDULE_ON_NODE]] }
