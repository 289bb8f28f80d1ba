nodes: [{ name: n, count: 2, cpu: 2, memory: 16Gi }]
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: gang, count: 4, gang: g, execution: opportunistic, duration: 5s }] } }
x-expect:
  - { request: gang, perNode: [2, 2], completed: 4 }
