# Each ends with two thirds of the resource that it needs most.
steps:
  - { at: 0s, submit: { name: a, user: ana, requests: [{ id: compute, count: 50, cpu: 2, memory: 1Gi }] } }
  - { at: 0s, submit: { name: b, user: bo, requests: [{ id: store, count: 50, cpu: 0.5, memory: 1Gi }] } }
  - { at: 1s, addNode: { name: n1, cpu: 24, memory: 24Gi } }
x-expect:
  - { request: compute, granted: 8 }
  - { request: store, granted: 16 }
