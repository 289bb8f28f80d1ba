# One leader and three workers, granted together or not at all. If one fails, all four start again.
name: pi
x-member: &member
  gang: pi
  cpu: 0.25
  retries: 2
  cwd: .
  command: [node, member.mjs]
requests:
  - { <<: *member, id: leader }
  - { <<: *member, id: worker, count: 3 }
