nodes: [{ name: n1, cpu: 3, memory: 16Gi }]
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: first, count: 6 }] } }
  - { at: 1s, adjust: { application: a, request: first, by: -2 } }
  - { at: 1s, ask: { application: a, requests: [{ id: second, count: 2 }, { id: third }] } }
  - { at: 1s, cancel: { application: a, request: third } }
  - { at: 2s, adjust: { application: a, request: second, by: 3 } }
  - { at: 5s, addNode: { name: late, cpu: 32, memory: 16Gi } }
x-expect:
  - { request: first, granted: 4, pending: 0 }
  - { request: second, granted: 5 }
  - { request: third, granted: 0, pending: 0 }
