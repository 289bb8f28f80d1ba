nodes: [{ name: n, count: 2, cpu: 2, memory: 16Gi }]
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: chief, gang: g }, { id: worker, count: 4, gang: g }] } }
  - { at: 9s, addNode: { name: late, cpu: 1, memory: 16Gi } }
x-expect:
  - { request: chief, granted: 1, firstGrant: [9, 9.2] }
  - { request: worker, granted: 4, firstGrant: [9, 9.2], lastGrant: [9, 9.2] }
