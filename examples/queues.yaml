# prod is sure of half the cluster. research and default split the other half, three to one.
queues:
  - name: prod
    guarantee: 50%
  - name: research
    weight: 3
    queues:
      - { name: train, weight: 2, strategy: pack }
      - { name: notebooks, userMax: 50%, maxTimeLimit: 8h }
  - name: default
