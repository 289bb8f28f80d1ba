# The later application has no constraint of its own, and still keeps away until the first has ended.
nodes: [{ name: n, count: 2, cpu: 4, memory: 16Gi }]
steps:
  - at: 0s
    submit:
      name: quiet
      requests: [{ id: quiet, where: node=n1, constraint: "NOTIN,NODE,all/loud", duration: 20s }]
  - { at: 1s, submit: { name: loud, requests: [{ id: loud, count: 6 }] } }
x-expect:
  - { request: loud, at: 19s, nodes: { n2: 4 } }
  - { request: loud, at: 21s, nodes: { n1: 2, n2: 4 } }
