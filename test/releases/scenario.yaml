# Meets each rule whose result a log must keep: retries and their back-off, a broken gang, preemption, a reservation,
# displacement, a drain and a lost node. It ends in mid-work, so that the last state has something of each kind.
nodes:
  - { name: a, count: 3, rack: east, cpu: 4, memory: 16Gi }
  - { name: g, count: 2, rack: west, cpu: 4, memory: 16Gi, gpu: 2, attributes: { gpu.model: T4 } }
queues:
  - { name: prod, guarantee: 60% }
  - { name: batch, userMax: 90% }
until: 3h
steps:
  - {
      at: 0s,
      submit:
        { name: sweep, user: ada, queue: batch, requests: [{ id: point, count: 40, duration: 90s, timeLimit: 2m }] },
    }
  - {
      at: 1s,
      submit:
        {
          name: flaky,
          user: ben,
          queue: prod,
          requests: [{ id: try, count: 2, duration: 5s, exitCode: 3, retries: 3 }],
        },
    }
  - {
      at: 5s,
      submit:
        {
          name: idle,
          user: cleo,
          queue: batch,
          requests: [{ id: spare, count: 12, duration: 40s, execution: opportunistic }],
        },
    }
  - {
      at: 10s,
      submit:
        {
          name: web,
          user: ben,
          queue: prod,
          requests: [{ id: server, count: 2, cpu: 2, retries: always, maxPerNode: 1 }],
        },
    }
  - at: 40s
    submit:
      name: train
      user: dan
      queue: prod
      requests:
        - { id: chief, gang: all, duration: 20s, exitCode: 1, retries: 2 }
        - { id: worker, gang: all, count: 2, gpu: 1, duration: 10m, retries: 2 }
  - {
      at: 50s,
      submit:
        {
          name: wide,
          user: cleo,
          queue: batch,
          requests: [{ id: whole, cpu: 4, duration: 5m, timeLimit: 1m, retries: 1 }],
        },
    }
  - { at: 70s, loseNode: a1 }
  - { at: 2m, drainNode: { name: a2, deadline: 20s } }
  - { at: 3m, undrainNode: a2 }
  - {
      at: 3m,
      submit:
        {
          name: picky,
          user: ada,
          queue: prod,
          requests: [{ id: apart, count: 9, cpu: 0.1, maxPerNode: 1, algorithm: strict, duration: 30s }],
        },
    }
  - {
      at: 4m,
      submit:
        {
          name: shared,
          user: dan,
          queue: prod,
          requests: [{ id: part, count: 3, cpu: 0.5, gpu: 0.5, where: "gpu.model = T4", duration: 1h }],
        },
    }
  - { at: 5m, kill: shared }
  - { at: 6m, applyQueues: [{ name: prod, guarantee: 50% }, { name: batch }] }
  - { at: 2h58m, submit: { name: later, user: ada, queue: batch, requests: [{ id: point, count: 30, duration: 1h }] } }
  - {
      at: 2h59m,
      submit:
        { name: crash, user: ben, queue: prod, requests: [{ id: loop, duration: 2s, exitCode: 9, retries: always }] },
    }
  - {
      at: 2h59m50s,
      submit: { name: urgent, user: dan, queue: prod, requests: [{ id: pair, gang: two, count: 2, cpu: 1 }] },
    }
