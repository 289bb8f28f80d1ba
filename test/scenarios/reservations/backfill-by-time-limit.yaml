# The reservation can start at 40 s. Only work whose limit ends before that may use the two free cores.
nodes: [{ name: n1, cpu: 6, memory: 16Gi }]
queues: [{ name: default, order: fifo }]
until: 2m
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: running, cpu: 4, duration: 39s, timeLimit: 40s }] } }
  - { at: 1s, submit: { name: b, requests: [{ id: wide, cpu: 6, duration: 10s }] } }
  - { at: 2s, submit: { name: c, requests: [{ id: unlimited, duration: 1s }] } }
  - { at: 3s, submit: { name: d, requests: [{ id: too-long, duration: 1s, timeLimit: 38s }] } }
  - { at: 4s, submit: { name: e, requests: [{ id: in-time, duration: 30s, timeLimit: 35s }] } }
x-expect:
  - { request: in-time, firstGrant: [4, 4.2] }
  - { request: wide, firstGrant: [39, 39.2] }
  - { request: unlimited, firstGrant: [49, 49.3] }
  - { request: too-long, firstGrant: [49, 49.3] }
