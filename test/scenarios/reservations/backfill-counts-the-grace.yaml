# The reservation can start at 41 s. Both later requests have a limit that ends before, but one has a long grace.
until: 2m
nodes: [{ name: n1, cpu: 4, memory: 16Gi }]
steps:
  - { at: 0s, submit: { name: a, requests: [{ id: running, cpu: 2, timeLimit: 40s, killGrace: 1s, duration: 39s }] } }
  - { at: 1s, submit: { name: b, requests: [{ id: wide, cpu: 4, duration: 10s }] } }
  - { at: 2s, submit: { name: c, requests: [{ id: slow-to-stop, timeLimit: 20s, killGrace: 1m, duration: 10s }] } }
  - { at: 3s, submit: { name: d, requests: [{ id: quick-to-stop, timeLimit: 20s, killGrace: 1s, duration: 10s }] } }
x-expect:
  - { request: quick-to-stop, firstGrant: [3, 3.2] }
  - { request: wide, firstGrant: [39, 39.2] }
  - { request: slow-to-stop, firstGrant: [49, 49.3] }
