nodes: [{ name: n1, cpu: 8, memory: 16Gi }]
steps:
  - at: 0s
    submit:
      name: good
      requests:
        - { id: last, after: [middle], duration: 1s }
        - { id: middle, count: 4, afterEach: [first], duration: 1s }
        - { id: first, count: 4, maxRunning: 1, duration: 10s }
  - at: 0s
    submit:
      name: bad
      requests:
        - { id: fails, duration: 5s, exitCode: 3, retries: 1 }
        - { id: needs, after: [fails], duration: 1s }
        - { id: needs-too, after: [needs], duration: 1s }
        - { id: cleans, afterAny: [needs-too], duration: 1s }
  - { at: 0s, submit: { name: some, requests: [{ id: chosen, indexes: "7,13-14", duration: 1s }] } }
x-expect:
  - { request: middle, completed: 4, firstGrant: [10, 10.2], lastGrant: [40, 40.5] }
  - { request: last, completed: 1, firstGrant: [41, 41.6] }
  - { request: needs, granted: 0, pending: 0 }
  - { request: needs-too, granted: 0, pending: 0 }
  - { request: cleans, completed: 1, firstGrant: [11, 11.3] }
  - { request: chosen, completed: 3 }
