# ! binds tighter than &&, and && tighter than ||. Each request takes one place on every node that it matches.
nodes:
  - { name: east, rack: r1, cpu: 32, memory: 64Gi, attributes: { fast: true, zone: east, disks: 10 } }
  - { name: west, rack: r1, cpu: 32, memory: 64Gi, attributes: { fast: false, zone: west, disks: 9 } }
  - { name: north, rack: r2, cpu: 32, memory: 64Gi, attributes: { fast: yes, zone: north, disks: 2.5 } }
  - { name: bare, rack: r2, cpu: 32, memory: 64Gi }
x-everywhere: &everywhere { count: 4, maxPerNode: 1 }
steps:
  - at: 0s
    submit:
      name: probe
      requests:
        - { <<: *everywhere, id: name, where: fast }
        - { <<: *everywhere, id: not, where: "!fast && rack=r1" }
        - { <<: *everywhere, id: or, where: zone=west || fast && rack=r2 }
        - { <<: *everywhere, id: brackets, where: (zone=west || fast) && rack=r1 }
        - { <<: *everywhere, id: unequal, where: zone != east }
        - { <<: *everywhere, id: among, where: "zone in (west, north)" }
        - { <<: *everywhere, id: less, where: disks < 10 }
        - { <<: *everywhere, id: at-most, where: disks <= 2.5 }
        - { <<: *everywhere, id: more, where: disks > 9 }
        - { <<: *everywhere, id: at-least, where: disks >= 9 }
        - { <<: *everywhere, id: node, where: node=bare }
x-expect:
  - { request: name, nodes: { east: 1, north: 1 }, pending: 2 }
  - { request: not, nodes: { west: 1 } }
  - { request: or, nodes: { west: 1, north: 1 } }
  - { request: brackets, nodes: { east: 1, west: 1 } }
  - { request: unequal, nodes: { west: 1, north: 1, bare: 1 } }
  - { request: among, nodes: { west: 1, north: 1 } }
  - { request: less, nodes: { west: 1, north: 1 } }
  - { request: at-most, nodes: { north: 1 } }
  - { request: more, nodes: { east: 1 } }
  - { request: at-least, nodes: { east: 1, west: 1 } }
  - { request: node, nodes: { bare: 1 } }
