nodes:
  - { name: a, count: 3, cpu: 4, memory: 16Gi, attributes: { pool: a } }
  - { name: b, count: 3, cpu: 4, memory: 16Gi, attributes: { pool: b } }
queues: [{ name: wide }, { name: tight, strategy: pack }]
steps:
  - { at: 0s, submit: { name: a, queue: wide, requests: [{ id: wide, count: 6, where: pool=a }] } }
  - { at: 0s, submit: { name: b, queue: tight, requests: [{ id: tight, count: 6, where: pool=b }] } }
x-expect:
  - { request: wide, perNode: [2, 2, 2] }
  - { request: tight, perNode: [4, 2] }
