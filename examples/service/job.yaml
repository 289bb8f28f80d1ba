# Two copies of a web server, never on the same node. A copy that ends, for any reason, is replaced.
name: web
requests:
  - id: web
    count: 2
    cpu: 0.25
    retries: always
    constraint: NOTIN,NODE,web
    ports: [http]
    env: { LISTEN: 127.0.0.1 } # 0.0.0.0 in a cluster of several machines
    cwd: .
    command: [node, server.mjs]
