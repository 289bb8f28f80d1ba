nodes: [{ name: n1, cpu: 4, memory: 16Gi }]
until: 1m
steps:
  - at: 0s
    submit:
      name: pipeline
      requests:
        - { id: endless }
        - { id: large, gang: g, count: 4, after: [endless] }
  - { at: 1s, submit: { name: other, requests: [{ id: small, count: 3 }] } }
x-expect:
  - { request: small, granted: 3, lastGrant: [1, 1.1] }
  - { request: large, granted: 0, pending: 4, reason: for endless to complete }
