nodes:
  - { name: a, count: 2, rack: left, cpu: 32, memory: 64Gi }
  - { name: b, rack: right, cpu: 32, memory: 64Gi }
steps:
  - at: 0s
    submit:
      name: app
      requests:
        - { id: pair, count: 9, constraint: "CARDINALITY,NODE,pair,0,1" }
        - { id: trio, count: 9, constraint: "CARDINALITY,RACK,trio,0,2" }
        - { id: by-node, count: 9, maxPerNode: 2 }
        - { id: by-rack, count: 9, maxPerRack: 2 }
        - { id: two, count: 2, tags: [disk], where: node=a1 }
        - { id: one, tags: [disk], where: node=b }
  - {
      at: 1s,
      ask: { application: app, requests: [{ id: near-two, count: 3, constraint: "CARDINALITY,NODE,disk,2,5" }] },
    }
x-expect:
  - { request: pair, perNode: [2, 2, 2], pending: 3 }
  - { request: trio, racks: { left: 3, right: 3 } }
  - { request: by-node, perNode: [2, 2, 2] }
  - { request: by-rack, racks: { left: 2, right: 2 } }
  - { request: near-two, nodes: { a1: 3 } }
