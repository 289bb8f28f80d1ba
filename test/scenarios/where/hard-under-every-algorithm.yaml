nodes:
  - { name: match, cpu: 3, memory: 8Gi, attributes: { ssd: true } }
  - { name: other, cpu: 30, memory: 80Gi }
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: soft, count: 4, where: ssd, algorithm: soft }] } }
  - { at: 1s, submit: { name: b, requests: [{ id: strict, count: 2, where: ssd, algorithm: strict }] } }
  - { at: 2s, submit: { name: c, requests: [{ id: patient, where: nvme }] } }
  - { at: 3s, submit: { name: d, requests: [{ id: spare, where: nvme, execution: opportunistic }] } }
x-expect:
  - { request: soft, nodes: { match: 3 }, pending: 1, rejected: [] }
  - { request: strict, granted: 0, rejected: [[2, COULD_NOT_PLACE_ON_NODE]] }
  - { request: patient, granted: 0, pending: 1, reason: nvme }
  - { request: spare, granted: 0, pending: 1 }
