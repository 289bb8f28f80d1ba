nodes:
  - { name: bad, cpu: 4, memory: 16Gi }
  - { name: n, count: 2, cpu: 1, memory: 4Gi }
steps:
  - { at: 0s, breakNode: bad }
  - { at: 5s, submit: { name: b, user: ann, requests: [{ id: sweep, count: 20, duration: 2s }] } }
  - { at: 30s, repairNode: bad }
  - { at: 40s, submit: { name: c, user: bob, requests: [{ id: last, count: 2, duration: 10s }] } }
  - { at: 41s, submit: { name: d, user: bob, requests: [{ id: rest, duration: 5s }] } }
  - { at: 42s, submit: { name: e, user: ann, requests: [{ id: pinned, where: node=bad, duration: 1s }] } }
  - { at: 60s, undrainNode: bad }
x-expect:
  - { request: last, nodes: { n1: 1, n2: 1 } }
  - { request: rest, nodes: { bad: 1 }, firstGrant: [41, 42] }
  - { request: pinned, completed: 1, firstGrant: [60, 61] }
