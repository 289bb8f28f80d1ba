# 20 cores: a quarter by percent, 3 absolute, and the other 12 split 2 to 1.
queues:
  - { name: percent, guarantee: 25% }
  - { name: absolute, guarantee: { cpu: 3 } }
  - { name: double, weight: 2 }
  - { name: single }
steps:
  - { at: 0s, submit: { name: a, queue: percent, requests: [{ id: percent, count: 30, memory: 1Mi }] } }
  - { at: 0s, submit: { name: b, queue: absolute, requests: [{ id: absolute, count: 30, memory: 1Mi }] } }
  - { at: 0s, submit: { name: c, queue: root.double, requests: [{ id: double, count: 30, memory: 1Mi }] } }
  - { at: 0s, submit: { name: d, queue: single, requests: [{ id: single, count: 30, memory: 1Mi }] } }
  - { at: 1s, addNode: { name: n1, cpu: 20, memory: 64Gi } }
x-expect:
  - { request: percent, granted: 5 }
  - { request: absolute, granted: 3 }
  - { request: double, granted: 8 }
  - { request: single, granted: 4 }
