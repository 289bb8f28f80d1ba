# Three applications each run one container tagged cache, on a node of their own.
nodes: [{ name: n, count: 4, cpu: 16, memory: 64Gi }]
x-everywhere: &everywhere { count: 4, maxPerNode: 1 }
steps:
  - { at: 0s, submit: { name: me, requests: [{ id: mine, tags: [cache], where: node=n1 }] } }
  - { at: 0s, submit: { name: friend, tags: [blue], requests: [{ id: by-role, role: cache, where: node=n2 }] } }
  - { at: 0s, submit: { name: stranger, requests: [{ id: cache, where: node=n3 }] } }
  - at: 1s
    ask:
      application: me
      requests:
        - { <<: *everywhere, id: bare, constraint: "IN,NODE,cache" }
        - { <<: *everywhere, id: self, constraint: "IN,NODE,self/cache" }
        - { <<: *everywhere, id: not-self, constraint: "IN,NODE,not-self/cache" }
        - { <<: *everywhere, id: all, constraint: "IN,NODE,all/cache" }
        - { <<: *everywhere, id: by-id, constraint: "IN,NODE,app-id/stranger/cache" }
        - { <<: *everywhere, id: by-tag, constraint: "IN,NODE,app-tag/blue/cache" }
x-expect:
  - { request: bare, nodes: { n1: 1 } }
  - { request: self, nodes: { n1: 1 } }
  - { request: not-self, nodes: { n2: 1, n3: 1 } }
  - { request: all, nodes: { n1: 1, n2: 1, n3: 1 } }
  - { request: by-id, nodes: { n3: 1 } }
  - { request: by-tag, nodes: { n2: 1 } }
