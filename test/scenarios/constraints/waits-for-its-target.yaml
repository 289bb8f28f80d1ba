nodes: [{ name: n, count: 3, cpu: 4, memory: 16Gi }]
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: sidecar, constraint: "IN,NODE,all/server" }] } }
  - { at: 7s, submit: { name: b, requests: [{ id: server }] } }
x-expect:
  - { request: sidecar, firstGrant: [7, 7.5], sameNodesAs: server }
