nodes: [{ name: n, count: 2, cpu: 4, memory: 16Gi }]
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: apart, count: 3, constraint: "NOTIN,NODE,apart", duration: 12s }] } }
x-expect:
  - { request: apart, at: 5s, perNode: [1, 1] }
  - { request: apart, granted: 3, lastGrant: [12, 12.2], rejected: [], ended: { COMPLETED: 3 } }
