# The first container chooses the rack. The rest follow it, even when that rack is full and the other is not.
nodes:
  - { name: a, count: 2, rack: left, cpu: 2, memory: 8Gi }
  - { name: b, count: 2, rack: right, cpu: 2, memory: 8Gi }
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: flock, count: 6, constraint: "IN,RACK,flock" }] } }
  - { at: 1s, submit: { name: b, requests: [{ id: orphan, constraint: "IN,RACK,absent" }] } }
x-expect:
  - { request: flock, perRack: [4], pending: 2 }
  - { request: orphan, granted: 0, pending: 1 }
