nodes:
  - { name: tiny, cpu: 1, memory: 16Gi }
  - { name: busy, cpu: 8, memory: 16Gi }
  - { name: free, cpu: 8, memory: 16Gi }
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: load, cpu: 4, where: node=busy }] } }
  - { at: 1s, submit: { name: b, requests: [{ id: spare, count: 4, cpu: 2, execution: opportunistic }] } }
x-expect:
  - { request: spare, nodes: { free: 3, busy: 1 }, lastGrant: [1, 1.1] }
