version: "2"

run:
  allow-parallel-runners: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/poisonwatch/poisonwatch]

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - intrange
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign

  settings:
    depguard:
      rules:
        verdicts-do-no-io:
          list-mode: strict
          files:
            - "**/internal/judge/**"
            - "**/internal/record/framework/**"
            - "!$test"
          allow:
            - bytes
            - cmp
            - encoding
            - errors
            - fmt
            - hash
            - iter
            - maps
            - math
            - net/url$ # parses, and connects to nothing
            - path$
            - regexp
            - slices
            - sort
            - strconv
            - strings
            - time
            - unicode
            - github.com/poisonwatch/poisonwatch/internal/config/pattern
            - github.com/poisonwatch/poisonwatch/internal/judge
            - github.com/poisonwatch/poisonwatch/internal/record/culprit
            - github.com/poisonwatch/poisonwatch/internal/record/framework
            - github.com/poisonwatch/poisonwatch/internal/snapshot
        broker-clients-stay-in-readers:
          list-mode: lax
          files:
            - "!**/internal/read/**"
            - "!**/internal/command/remedy/**"
            - "!**/internal/dev/lab/**"
            - "!$test"
          allow:
            - github.com/twmb/franz-go/pkg/sr # talks to a Schema Registry, not to a broker
          deny:
            - pkg: github.com/twmb/franz-go
              desc: only internal/read/kafka, internal/command/remedy and internal/dev/lab talk to Kafka
            - pkg: github.com/michaelklishin/rabbit-hole
              desc: only internal/read/rabbitmq, internal/command/remedy and internal/dev/lab talk to RabbitMQ
            - pkg: github.com/rabbitmq/amqp091-go
              desc: only internal/read/rabbitmq, internal/command/remedy and internal/dev/lab talk to RabbitMQ
        only-the-command-line-writes:
          list-mode: lax
          files:
            - "!**/internal/command/remedy/**"
            - "!**/cmd/exporter/*.go"
          deny:
            - pkg: github.com/poisonwatch/poisonwatch/internal/command/remedy
              desc: only cmd/exporter may import the code that writes to a broker
        tooling-stays-out-of-the-exporter:
          list-mode: lax
          files:
            - "!**/internal/dev/lab/**"
            - "!**/cmd/demo/**"
            - "!**/cmd/bench/**"
            - "!**/dashboards/*.go"
            - "!$test"
          deny:
            - pkg: github.com/poisonwatch/poisonwatch/internal/dev/lab
              desc: the lab is for tests, the demo and the benchmark
            - pkg: github.com/grafana/grafana-foundation-sdk
              desc: the Grafana SDK is for the dashboard generator
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTicker|NewTimer)$
          msg: a verdict takes the time from its snapshot
        - pattern: ^fmt\.(Print|Scan)
          msg: a verdict does no I/O
    gocognit:
      min-complexity: 25
    nolintlint:
      require-explanation: true
      require-specific: true

  exclusions:
    presets: [comments, std-error-handling]
    rules:
      - linters: [forbidigo]
        path-except: internal/(judge|record/framework)/
      - linters: [forbidigo, unparam]
        path: _test\.go$
