nodes: [{ name: n1, cpu: 8, memory: 16Gi }]
steps:
  - { at: 0s, submit: { name: good, requests: [{ id: succeeds, duration: 10s }] } }
  - { at: 0s, submit: { name: bad, requests: [{ id: fails, duration: 20s, exitCode: 1 }] } }
  - { at: 1s, submit: { name: a, after: good, requests: [{ id: follows, duration: 1s }] } }
  - { at: 1s, submit: { name: b, after: [good, bad], requests: [{ id: skipped, duration: 1s }] } }
  - { at: 1s, submit: { name: c, afterAny: b, requests: [{ id: cleans, duration: 1s }] } }
  - { at: 1m, submit: { name: d, after: good, begin: in 30s, requests: [{ id: late, duration: 1s }] } }
x-expect:
  - { request: follows, firstGrant: [10, 10.2] }
  - { request: skipped, granted: 0, pending: 0 }
  - { request: cleans, firstGrant: [20, 20.2] }
  - { request: late, firstGrant: [90, 90.1] }
