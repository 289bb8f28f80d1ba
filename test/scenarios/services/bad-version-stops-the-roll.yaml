# Going back to the first file restarts nothing.
nodes: [{ name: n, count: 2, cpu: 4, memory: 16Gi }]
until: 200s
steps:
  - {
      at: 0s,
      submit:
        {
          name: site,
          requests: [{ id: web, count: 2, retries: always, health: { command: "true", every: 2s, startup: 20s } }],
        },
    }
  - {
      at: 10s,
      apply:
        {
          name: site,
          requests: [{ id: web, count: 1, retries: always, health: { command: "false", every: 2s, startup: 20s } }],
        },
    }
  - {
      at: 60s,
      apply:
        {
          name: site,
          requests:
            [
              {
                id: web,
                count: 2,
                retries: always,
                health: { command: "true", every: 2s, startup: 20s },
                duration: 1s,
                exitCode: 3,
              },
            ],
        },
    }
  - {
      at: 100s,
      apply:
        {
          name: site,
          requests: [{ id: web, count: 2, retries: always, health: { command: "true", every: 2s, startup: 20s } }],
        },
    }
  - { at: 150s, update: { application: site, count: 3 } }
x-expect:
  - { request: web, granted: 3, ended: {}, lastGrant: [150, 150.1] }
  - { request: web@2, granted: 1, ended: { FAILED: 1 }, pending: 0 }
  - { request: web@3, granted: 1, ended: { FAILED: 1 }, pending: 0 }
