nodes:
  - { name: fast, cpu: 4, memory: 64Gi, attributes: { ssd: true } }
  - { name: slow, cpu: 4, memory: 64Gi }
steps:
  - at: 0s
    submit: { name: a, requests: [{ id: any, cpu: 4, gang: g }, { id: choosy, cpu: 4, where: ssd, gang: g }] }
x-expect:
  - { request: any, nodes: { slow: 1 } }
  - { request: choosy, nodes: { fast: 1 } }
