# The new node is too small for the large container, but brings it within its queue's guarantee.
nodes: [{ name: n1, cpu: 8, memory: 64Gi }]
queues: [{ name: borrower, guarantee: 10% }, { name: idle, guarantee: 40% }, { name: owner, guarantee: 50% }]
steps:
  - { at: 0s, submit: { name: a, queue: borrower, requests: [{ id: lent, count: 8, where: node=n1 }] } }
  - { at: 1s, submit: { name: b, queue: owner, requests: [{ id: large, cpu: 5 }] } }
  - { at: 10s, addNode: { name: n2, cpu: 2, memory: 64Gi } }
x-expect:
  - { request: large, firstGrant: [25, 26.5] }
