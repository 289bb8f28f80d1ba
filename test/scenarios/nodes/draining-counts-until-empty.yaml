# Half of the cluster is 6 cores while the draining node still works, and 4 once it is empty.
nodes: [{ name: old, cpu: 4, memory: 16Gi }, { name: new, cpu: 8, memory: 16Gi }]
queues: [{ name: half, guarantee: 10%, max: 50% }, { name: other }]
steps:
  - { at: 0s, submit: { name: a, queue: other, requests: [{ id: last, where: node=old, duration: 15s }] } }
  - { at: 1s, drainNode: old }
  - { at: 2s, submit: { name: b, queue: half, requests: [{ id: work, count: 20, duration: 20s }] } }
x-expect:
  - { request: work, at: 10s, nodes: { new: 6 } }
  - { request: work, at: 30s, nodes: { new: 4 } }
