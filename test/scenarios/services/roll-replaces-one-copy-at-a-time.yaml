nodes: [{ name: n, count: 2, cpu: 4, memory: 16Gi }]
until: 60s
steps:
  - {
      at: 0s,
      submit:
        {
          name: site,
          requests: [{ id: web, count: 3, retries: always, health: { command: "true", every: 2s, startup: 20s } }],
        },
    }
  - {
      at: 10s,
      apply:
        {
          name: site,
          requests:
            [{ id: web, count: 3, retries: always, health: { command: "true", every: 2s, startup: 20s }, memory: 2Gi }],
        },
    }
  - { at: 30s, update: { application: site, count: 2 } }
  - { at: 40s, killIndexes: { application: site, indexes: "0" } }
x-expect:
  - { request: web, granted: 3, ended: { RELEASED: 3 }, firstEnd: [12, 12.2], lastEnd: [16, 16.5] }
  - { request: web@2, at: 11s, running: 1 }
  - { request: web@2, at: 13s, running: 2 }
  - { request: web@2, at: 50s, running: 2, granted: 4, ended: { RELEASED: 1, KILLED: 1 } }
