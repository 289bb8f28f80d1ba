# Prometheus's alert rules for a Heddle cluster. Scrape every service in a job whose name starts with "heddle".
groups:
  - name: heddle
    rules:
      - alert: HeddleServiceDown
        expr: up{job=~"heddle.*"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer"
      - alert: HeddleServiceNotReady
        expr: heddle_ready == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.role }} at {{ $labels.instance }} cannot do its job; its log says why"
      - alert: HeddleNoLeader
        expr: (max(heddle_committer_leader) or vector(0)) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No committer leads, so nothing is decided
      - alert: HeddleStoreStalled
        expr: heddle_committer_unwritten_batches > 0 and on (instance) heddle_ready{role="committer"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The store takes no batches from the leader, so nothing is granted
      - alert: HeddleNoAllocator
        expr: (sum(heddle_allocator_partitions) or vector(0)) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No allocator is at work, so nothing is granted
      - alert: HeddleInputLag
        expr: heddle_committer_input_lag_seconds > 10
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The leader is behind on heartbeats, because Kafka is slow or it is overloaded
      - alert: HeddleMostNodesSilent
        expr: max(heddle_expiry_paused) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Most nodes are silent, so none is declared lost
      - alert: HeddleNodesLost
        expr: max(heddle_nodes_by_state{state="LOST"}) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} lost: bring each node back, or run heddle nodes forget"
      - alert: HeddleLongWait
        expr: max by (queue, pool) (heddle_queue_oldest_wait_seconds{queue!="root"}) > 86400
        labels: { severity: info }
        annotations:
          summary: "Work in {{ $labels.queue }} has waited for over a day; heddle why names the cause"
      - alert: HeddlePruneFails
        # A run that fails is repeated within an hour.
        expr: increase(heddle_prune_failures_total[90m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "The retention setting cannot prune the log; see the committer's log"
      - alert: HeddleDeadLetters
        # A counter with labels appears only with its first count, which increase() does not see.
        expr: >-
          increase(heddle_dead_letters_total[15m]) > 0
          or (heddle_dead_letters_total unless heddle_dead_letters_total offset 15m)
        labels: { severity: warning }
        annotations:
          summary: "Messages on {{ $labels.topic }} could not be read; see heddle dead-letters"
