# Limits for every host.
requests_per_second: 10
burst_size: 1
request_delay: 0.05
max_concurrency: 20
respect_robots: true

retry:
  attempts: 4
  max_delay: 30s

hosts:
  "127.0.0.1":
    requests_per_second: 5
    limits:
      - { limit: 1000, per: day, time_zone: Europe/Paris }

policies:
  - kind: recrawl
    params:
      minimum_delay: 24h
      scope: local
