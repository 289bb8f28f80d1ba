# Both queues hold nothing when the room frees, and the urgent request has the size of the other queue's older one.
nodes: [{ name: n1, cpu: 2, memory: 16Gi }]
queues: [{ name: a, guarantee: 50%, preemptible: false }, { name: b, guarantee: 50% }]
steps:
  - { at: 0s, submit: { name: full, queue: a, requests: [{ id: full, cpu: 2, duration: 5s }] } }
  - { at: 1s, submit: { name: minor, queue: a, requests: [{ id: minor, memory: 1Gi }] } }
  - { at: 2s, submit: { name: other, queue: b, requests: [{ id: other, memory: 2Gi }] } }
  - { at: 3s, submit: { name: urgent, queue: a, priority: 1, requests: [{ id: urgent, memory: 2Gi }] } }
x-expect:
  - { request: urgent, granted: 1 }
  - { request: other, granted: 1 }
  - { request: minor, granted: 0 }
