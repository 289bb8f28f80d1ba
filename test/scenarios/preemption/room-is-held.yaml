# Part of the room frees early, and a request that is ahead in line still does not get it.
nodes: [{ name: n1, cpu: 8, memory: 64Gi }]
queues: [{ name: borrower, guarantee: 0% }, { name: owner, guarantee: 50% }, { name: other, guarantee: 50% }]
steps:
  - { at: 0s, submit: { name: base, queue: other, requests: [{ id: base, count: 4 }] } }
  - {
      at: 1s,
      submit: { name: a, queue: borrower, requests: [{ id: brief, cpu: 2, duration: 9s }, { id: long, cpu: 2 }] },
    }
  - { at: 2s, submit: { name: b, queue: owner, requests: [{ id: first, cpu: 4 }] } }
  - { at: 5s, submit: { name: c, queue: owner, priority: 9, requests: [{ id: pushy, cpu: 2 }] } }
x-expect:
  - { request: first, firstGrant: [17, 17.5] }
  - { request: pushy, granted: 0 }
