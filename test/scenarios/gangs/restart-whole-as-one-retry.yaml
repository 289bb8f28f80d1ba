nodes: [{ name: n, count: 2, cpu: 4, memory: 16Gi }]
until: 10m
steps:
  - at: 0s
    submit:
      name: a
      requests:
        - { id: flaky, gang: g, duration: 5s, exitCode: 3, retries: 1 }
        - { id: steady, count: 3, gang: g, retries: 1 }
x-expect:
  - { request: flaky, ended: { FAILED: 2 }, pending: 0 }
  - { request: steady, granted: 6, at: 9m, running: 0, pending: 0 }
