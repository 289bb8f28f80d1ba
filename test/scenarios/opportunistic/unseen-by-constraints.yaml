nodes: [{ name: n1, cpu: 4, memory: 16Gi }]
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: loud, execution: opportunistic }] } }
  - { at: 1s, submit: { name: b, requests: [{ id: quiet, constraint: "NOTIN,NODE,all/loud" }] } }
x-expect:
  - { request: quiet, firstGrant: [1, 1.1] }
