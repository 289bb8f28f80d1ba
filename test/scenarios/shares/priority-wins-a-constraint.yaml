nodes: [{ name: n1, cpu: 64, memory: 64Gi }]
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: a, role: db, constraint: "NOTIN,NODE,all/db" }] } }
  - { at: 0s, submit: { name: b, requests: [{ id: b, role: db, constraint: "NOTIN,NODE,all/db" }] } }
  - { at: 0s, submit: { name: c, priority: 1, requests: [{ id: c, role: db, constraint: "NOTIN,NODE,all/db" }] } }
  - { at: 0s, submit: { name: d, requests: [{ id: d, role: db, constraint: "NOTIN,NODE,all/db" }] } }
x-expect:
  - { request: c, granted: 1 }
