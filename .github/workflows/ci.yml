name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    # Debian 12 has Prometheus 2.42, the oldest version that the rules support.
    container:
      image: golang:1.26-bookworm
      options: --init
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - run: apt-get update && apt-get install -y bzip2
      # With micromamba the tests get RabbitMQ 4.2, in place of Debian's 3.10.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: bash .ci/run
