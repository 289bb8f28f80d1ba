# Two devices hold 0.6 + 0.3 each. The 0.2 that is left is on two devices, and so of no use.
nodes: [{ name: n1, cpu: 16, memory: 64Gi, gpu: 2 }]
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: large, count: 3, gpu: 0.6 }] } }
  - { at: 1s, submit: { name: b, requests: [{ id: small, count: 2, gpu: 0.3 }] } }
  - { at: 2s, submit: { name: c, requests: [{ id: rest, gpu: 0.2, algorithm: strict }] } }
  - { at: 0.5s, cancel: { application: a, request: large } }
x-expect:
  - { request: large, granted: 2 }
  - { request: small, granted: 2 }
  - { request: rest, rejected: [[1, COULD_NOT_PLACE_ON_NODE]] }
