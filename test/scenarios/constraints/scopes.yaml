nodes:
  - { name: a, count: 2, rack: left, cpu: 16, memory: 64Gi }
  - { name: b, count: 2, rack: right, cpu: 16, memory: 64Gi }
x-everywhere: &everywhere { count: 4, maxPerNode: 1 }
steps:
  - { at: 0s, submit: { name: app, requests: [{ id: db, where: node=a1 }, { id: log, where: node=b2 }] } }
  - at: 1s
    ask:
      application: app
      requests:
        - { <<: *everywhere, id: in-node, constraint: "IN,NODE,db" }
        - { <<: *everywhere, id: in-rack, constraint: "IN,RACK,db" }
        - { <<: *everywhere, id: not-node, constraint: "NOTIN,NODE,db" }
        - { <<: *everywhere, id: not-rack, constraint: "NOTIN,RACK,db" }
        - { <<: *everywhere, id: and, constraint: "AND(IN,RACK,db:NOTIN,NODE,db)" }
        - { <<: *everywhere, id: or, constraint: "OR(IN,NODE,db:IN,NODE,log)" }
        - { <<: *everywhere, id: nested, constraint: "OR(IN,NODE,db:AND(IN,RACK,log:NOTIN,NODE,log))" }
x-expect:
  - { request: in-node, nodes: { a1: 1 } }
  - { request: in-rack, nodes: { a1: 1, a2: 1 } }
  - { request: not-node, nodes: { a2: 1, b1: 1, b2: 1 } }
  - { request: not-rack, nodes: { b1: 1, b2: 1 } }
  - { request: and, nodes: { a2: 1 } }
  - { request: or, nodes: { a1: 1, b2: 1 } }
  - { request: nested, nodes: { a1: 1, b1: 1 } }
