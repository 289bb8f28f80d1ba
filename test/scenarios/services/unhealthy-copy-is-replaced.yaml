nodes: [{ name: n1, cpu: 4, memory: 16Gi }]
until: 100s
steps:
  - at: 0s
    submit:
      name: web
      requests:
        - { id: sound, retries: always, ports: [http], health: { port: http } }
        - { id: sick, retries: always, health: { command: "false", startup: 40s } }
x-expect:
  - { request: sound, granted: 1, ended: {} }
  - { request: sick, granted: 3, ended: { FAILED: 2 }, firstEnd: [40, 40.2] }
