# 25 learning rates by 20 momenta. Six of the points diverge, and fail.
name: sweep
requests:
  - id: point
    count: 500
    cpu: 0.25
    memory: 32Mi
    maxRunning: 50
    timeLimit: 1m
    cwd: .
    command: [awk, -f, point.awk]
