nodes: [{ name: n1, cpu: 64, memory: 64Gi, gpu: 2 }]
queues: [{ name: borrower, guarantee: 25% }, { name: owner }]
steps:
  - {
      at: 0s,
      submit: { name: a, queue: borrower, requests: [{ id: halves, count: 4, gpu: 0.5 }, { id: plain, count: 2 }] },
    }
  - { at: 1s, submit: { name: b, queue: owner, requests: [{ id: whole, gpu: 1 }] } }
x-expect:
  - { request: halves, ended: { PREEMPTED: 2 } }
  - { request: plain, ended: {} }
  - { request: whole, firstGrant: [16, 16.5] }
