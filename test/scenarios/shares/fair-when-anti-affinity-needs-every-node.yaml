# There is room for all, but the small nodes must not be filled before the application that needs them has had its turn.
nodes:
  - { name: small, count: 2, cpu: 1, memory: 64Gi }
  - { name: big, cpu: 64, memory: 64Gi }
queues: [{ name: default, strategy: pack }]
steps:
  - { at: 0s, submit: { name: any, user: a, requests: [{ id: any, count: 2 }] } }
  - {
      at: 0s,
      submit:
        { name: apart, user: b, priority: 1, requests: [{ id: apart, count: 3, constraint: "NOTIN,NODE,apart" }] },
    }
x-expect:
  - { request: apart, granted: 3 }
  - { request: any, granted: 2 }
