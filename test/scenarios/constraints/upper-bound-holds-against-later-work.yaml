nodes: [{ name: n1, cpu: 8, memory: 16Gi }]
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: picky, constraint: "CARDINALITY,RACK,all/scan,0,2" }] } }
  - { at: 1s, submit: { name: b, requests: [{ id: scan, count: 5 }] } }
x-expect:
  - { request: scan, granted: 2, pending: 3 }
