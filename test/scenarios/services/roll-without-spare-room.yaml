# The old copy makes way, and comes back when the new one fails. A version that fits no node takes no copy down.
nodes: [{ name: n, count: 2, cpu: 1, memory: 16Gi }]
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
          requests: [{ id: web, count: 2, retries: always, health: { command: "false", every: 2s, startup: 20s } }],
        },
    }
  - {
      at: 60s,
      apply:
        {
          name: site,
          requests:
            [{ id: web, count: 2, retries: always, health: { command: "true", every: 2s, startup: 20s }, memory: 1Ti }],
        },
    }
  - {
      at: 100s,
      apply:
        {
          name: site,
          requests:
            [{ id: web, count: 2, retries: always, health: { command: "true", every: 2s, startup: 20s }, memory: 2Gi }],
        },
    }
x-expect:
  - { request: web, at: 20s, running: 1 }
  - { request: web, at: 40s, running: 2 }
  - { request: web, at: 99s, running: 2, granted: 3, ended: { RELEASED: 3 } }
  - { request: web@4, at: 150s, running: 2, granted: 2 }
