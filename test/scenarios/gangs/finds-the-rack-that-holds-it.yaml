nodes:
  - { name: a, count: 2, rack: A, cpu: 8, memory: 64Gi }
  - { name: b, count: 4, rack: B, cpu: 4, memory: 64Gi }
  - { name: c, count: 3, rack: C, cpu: 8, memory: 64Gi }
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: x, count: 6, cpu: 4, gang: g, constraint: "IN,RACK,x" }] } }
x-expect:
  - { request: x, racks: { C: 6 } }
