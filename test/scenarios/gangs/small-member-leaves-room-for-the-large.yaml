# The gang fits only if the small member keeps off the large node.
nodes: [{ name: large, cpu: 8, memory: 16Gi }, { name: small, cpu: 2, memory: 16Gi }]
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: chief, gang: g }, { id: worker, count: 2, cpu: 4, gang: g }] } }
x-expect:
  - { request: chief, nodes: { small: 1 } }
  - { request: worker, nodes: { large: 2 } }
