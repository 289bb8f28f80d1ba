nodes:
  - { name: bad, cpu: 1, memory: 4Gi }
  - { name: n, count: 3, cpu: 1, memory: 4Gi }
steps:
  - { at: 0s, breakNode: bad }
  # The cluster stays full, so the broken node is the only one with room. No task succeeds for the first ten minutes.
  - { at: 1s, submit: { name: sweep, user: ann, requests: [{ id: task, count: 60, duration: 10m }] } }
  - { at: 20m, repairNode: bad }
x-expect:
  # Seven fail before the others have outlived one. Then one is tried after 5 minutes, and one after 10 more.
  - { request: task, ended: { FAILED: 9, COMPLETED: 51 } }
  - { request: task, at: 30m, nodes: { n1: 1, n2: 1, n3: 1 } }
  - { request: task, at: 36m, nodes: { bad: 1, n1: 1, n2: 1, n3: 1 } }
