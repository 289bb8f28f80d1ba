nodes:
  - { name: dgx, cpu: 64, memory: 512Gi, gpu: 8 }
  - { name: c, count: 3, cpu: 16, memory: 64Gi }
queues:
  - { name: spread, strategy: spread }
  - { name: pack, strategy: pack }
  - { name: defragment, strategy: defragment }
steps:
  # This makes the GPU node the fullest for `pack`, and leaves it the roomiest for `spread`.
  - { at: 0s, submit: { name: train, queue: pack, requests: [{ id: train, cpu: 16, memory: 128Gi, gpu: 8 }] } }
  - { at: 1s, submit: { name: a, queue: spread, requests: [{ id: spread, count: 3, cpu: 8 }] } }
  - { at: 2s, submit: { name: b, queue: pack, requests: [{ id: pack, count: 3, cpu: 5 }] } }
  - { at: 3s, submit: { name: c, queue: defragment, requests: [{ id: defragment, count: 3, cpu: 3 }] } }
  - { at: 4s, submit: { name: d, queue: spread, requests: [{ id: rest }] } }
x-expect:
  - { request: spread, nodes: { c1: 1, c2: 1, c3: 1 } }
  - { request: pack, nodes: { c1: 1, c2: 1, c3: 1 } }
  - { request: defragment, nodes: { c1: 1, c2: 1, c3: 1 } }
  - { request: rest, nodes: { dgx: 1 } }
