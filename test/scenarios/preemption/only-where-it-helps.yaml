nodes:
  [{ name: plain, count: 3, cpu: 2, memory: 16Gi }, { name: fast, cpu: 2, memory: 16Gi, attributes: { fast: true } }]
queues: [{ name: borrower }, { name: owner }]
steps:
  - { at: 0s, submit: { name: a, queue: borrower, requests: [{ id: borrower, count: 8 }] } }
  - { at: 1s, submit: { name: b, queue: owner, requests: [{ id: picky, where: fast }, { id: oversized, cpu: 3 }] } }
x-expect:
  - { request: borrower, ended: { PREEMPTED: 1 }, at: 50s, nodes: { plain1: 2, plain2: 2, plain3: 2, fast: 1 } }
  - { request: picky, nodes: { fast: 1 } }
  - { request: oversized, pending: 1 }
