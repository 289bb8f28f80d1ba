# The newest borrower is in rack ra, which can never hold the gang.
nodes: [{ name: a, count: 2, cpu: 4, memory: 16Gi, rack: ra }, { name: b, count: 2, cpu: 4, memory: 16Gi, rack: rb }]
queues: [{ name: owner, guarantee: 100% }, { name: borrower, guarantee: 0% }]
steps:
  - { at: 0s, submit: { name: own, queue: owner, requests: [{ id: own, cpu: 4, where: node=a1 }] } }
  - { at: 1s, submit: { name: x, queue: borrower, requests: [{ id: on-b, count: 2, cpu: 4, where: rack=rb }] } }
  - { at: 2s, submit: { name: y, queue: borrower, requests: [{ id: on-a, cpu: 4 }] } }
  - {
      at: 5s,
      submit: { name: z, queue: owner, requests: [{ id: w, count: 2, cpu: 4, gang: g, constraint: "IN,RACK,w" }] },
    }
x-expect:
  - { request: w, nodes: { b1: 1, b2: 1 } }
  - { request: on-a, ended: {} }
