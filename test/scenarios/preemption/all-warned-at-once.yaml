# The guarantee comes from a weight. The owner wants more than it, and takes back only as much as it.
nodes: [{ name: n, count: 4, cpu: 4, memory: 16Gi }]
queues: [{ name: borrower }, { name: owner, weight: 3 }]
steps:
  - { at: 0s, submit: { name: a, queue: borrower, requests: [{ id: borrower, count: 16 }] } }
  - { at: 10s, submit: { name: b, queue: owner, requests: [{ id: owner, count: 16, duration: 1h }] } }
until: 2m
x-expect:
  - { request: borrower, ended: { PREEMPTED: 12 }, firstEnd: [25, 25.5], lastEnd: [25, 25.5], pending: 12 }
  - { request: owner, granted: 12, lastGrant: [25, 25.5] }
