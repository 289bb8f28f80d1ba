# All that is asked is less than the cluster, but each node holds only one.
nodes: [{ name: n, count: 4, cpu: 5, memory: 64Gi }]
steps:
  - { at: 0s, submit: { name: a, user: a, requests: [{ id: a, count: 3, cpu: 3 }] } }
  - { at: 0s, submit: { name: b, user: b, requests: [{ id: b, count: 3, cpu: 3 }] } }
x-expect:
  - { request: a, granted: 2 }
  - { request: b, granted: 2 }
