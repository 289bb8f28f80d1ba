# The small one would fit beside the guaranteed container, but it came second.
nodes: [{ name: n1, cpu: 4, memory: 16Gi }]
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: owned, cpu: 3, duration: 10s }] } }
  - { at: 1s, submit: { name: b, requests: [{ id: large, cpu: 4, duration: 5s, execution: opportunistic }] } }
  - { at: 2s, submit: { name: c, requests: [{ id: small, duration: 5s, execution: opportunistic }] } }
x-expect:
  - { request: large, firstGrant: [1, 1.1], firstStart: [10, 10.2] }
  - { request: small, firstGrant: [2, 2.1], firstStart: [15, 15.2] }
