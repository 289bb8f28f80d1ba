nodes: [{ name: n1, cpu: 8, memory: 16Gi }]
queues:
  - name: lab
    submit: [ana, "group:staff"]
    maxTimeLimit: 1m
    defaultTimeLimit: 10s
    queues: [{ name: inherits }, { name: open, submit: ["*"] }]
steps:
  - { at: 0s, submit: { name: by-name, user: ana, queue: inherits, requests: [{ id: by-name }] } }
  - { at: 0s, submit: { name: by-group, user: bo, groups: [staff], queue: inherits, requests: [{ id: by-group }] } }
  - { at: 0s, submit: { name: outsider, user: cy, queue: inherits, requests: [{ id: outsider }] } }
  - { at: 0s, submit: { name: guest, user: cy, queue: open, requests: [{ id: guest, timeLimit: 30s }] } }
  - { at: 0s, submit: { name: long, user: ana, queue: open, requests: [{ id: long, timeLimit: 2m }] } }
  - { at: 0s, submit: { name: parent, user: ana, queue: lab, requests: [{ id: parent }] } }
x-refused: [outsider, long, parent]
x-expect:
  - { request: by-name, ended: { TIME_LIMIT: 1 }, firstEnd: [10, 10.2] }
  - { request: by-group, granted: 1 }
  - { request: guest, firstEnd: [30, 30.2] }
