# Rack ra has more free room, but a service stands there. Small work would refill rb for ever without the reservation.
until: 2m
nodes:
  - { name: a, count: 2, rack: ra, cpu: 2, memory: 16Gi }
  - { name: b, count: 2, rack: rb, cpu: 2, memory: 16Gi }
steps:
  - { at: 0s, submit: { name: web, requests: [{ id: web, retries: always, where: node=a1 }] } }
  - {
      at: 0s,
      submit:
        { name: s1, user: sam, requests: [{ id: small, count: 99, maxRunning: 2, where: rack=rb, duration: 7s }] },
    }
  - { at: 3s, submit: { name: s2, user: sam, requests: [{ id: other, count: 99, where: rack=rb, duration: 11s }] } }
  - {
      at: 5s,
      submit: { name: t, user: tia, requests: [{ id: gang, count: 2, cpu: 2, gang: g, constraint: "IN,RACK,gang" }] },
    }
x-expect:
  - { request: gang, firstGrant: [14, 14.2], racks: { rb: 2 } }
