nodes: [{ name: n1, cpu: 1, memory: 16Gi }]
until: 200s
steps:
  - {
      at: 0s,
      submit:
        {
          name: site,
          requests: [{ id: web, count: 1, retries: always, health: { command: "true", every: 2s, startup: 20s } }],
        },
    }
  - {
      at: 10s,
      apply:
        {
          name: site,
          requests:
            [{ id: web, count: 1, retries: always, health: { command: "true", every: 2s, startup: 20s }, memory: 2Gi }],
        },
    }
  - { at: 100s, killIndexes: { application: site, indexes: "0" } }
x-expect:
  - { request: web, granted: 1, firstEnd: [100, 100.1] }
  - { request: web@2, at: 150s, running: 1 }
