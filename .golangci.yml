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
            - "**/internal/stall/**"
            - "**/internal/patience/**"
            - "**/internal/deadletter/**"
            - "**/internal/backlog/**"
            - "**/internal/mirror/**"
            - "**/internal/queuewatch/**"
            - "**/internal/topology/**"
            - "**/internal/flow/**"
            - "**/internal/errorqueue/**"
            - "!$test"
          allow:
            - bytes
            - cmp
            - encoding
            - errors
            - fmt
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
            - github.com/poisonwatch/poisonwatch/internal/config
            - github.com/poisonwatch/poisonwatch/internal/culprit
            - github.com/poisonwatch/poisonwatch/internal/deadletter
            - github.com/poisonwatch/poisonwatch/internal/errorqueue
            - github.com/poisonwatch/poisonwatch/internal/flow
            - github.com/poisonwatch/poisonwatch/internal/topology
            - github.com/poisonwatch/poisonwatch/internal/patience
            - github.com/poisonwatch/poisonwatch/internal/pattern
            - github.com/poisonwatch/poisonwatch/internal/snapshot
        broker-clients-stay-in-readers:
          list-mode: lax
          files:
            - "!**/internal/kafka/**"
            - "!**/internal/rabbitmq/**"
            - "!**/internal/remedy/**"
            - "!**/internal/lab/**"
            - "!$test"
          allow:
            - github.com/twmb/franz-go/pkg/sr # talks to a Schema Registry, not to a broker
          deny:
            - pkg: github.com/twmb/franz-go
              desc: only internal/kafka, internal/remedy and internal/lab talk to Kafka
            - pkg: github.com/michaelklishin/rabbit-hole
              desc: only internal/rabbitmq, internal/remedy and internal/lab talk to RabbitMQ
            - pkg: github.com/rabbitmq/amqp091-go
              desc: only internal/rabbitmq, internal/remedy and internal/lab talk to RabbitMQ
        only-the-command-line-writes:
          list-mode: lax
          files:
            - "!**/cmd/exporter/*.go"
          deny:
            - pkg: github.com/poisonwatch/poisonwatch/internal/remedy
              desc: only cmd/exporter may import the code that writes to a broker
        tooling-stays-out-of-the-exporter:
          list-mode: lax
          files:
            - "!**/internal/lab/**"
            - "!**/cmd/demo/**"
            - "!**/cmd/bench/**"
            - "!**/dashboards/*.go"
            - "!$test"
          deny:
            - pkg: github.com/poisonwatch/poisonwatch/internal/lab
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
        path-except: internal/(stall|patience|deadletter|backlog|mirror|queuewatch|topology|flow|errorqueue)/
      - linters: [forbidigo, unparam]
        path: _test\.go$
