VERSION  ?= $(patsubst v%,%,$(shell git describe --tags --always --dirty 2>/dev/null || echo unknown))
REVISION ?= $(shell git rev-parse HEAD 2>/dev/null)
# The commit's date, so that building a commit twice gives the same binary.
DATE     ?= $(shell git log -1 --format=%cI 2>/dev/null)

INFO    := github.com/prometheus/common/version
LDFLAGS  = -s -w -X $(INFO).Version=$(VERSION) -X $(INFO).Revision=$(REVISION) -X $(INFO).BuildDate=$(DATE)
BUILD    = CGO_ENABLED=0 go build -trimpath -ldflags '$(LDFLAGS)'

ENGINE    ?= docker
IMAGE     ?= poisonwatch:$(VERSION)

CACHE    := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/poisonwatch
CLIENTS  := javac mvn npm python3-venv clients
TOOLS    := rabbitmq-server prometheus promtool alertmanager amtool chromium helm docker-compose krb5kdc curl
TOOLS    += $(CLIENTS) kafka
TOOLS    += $(if $(filter Linux,$(shell uname)),systemd-analyze)
# SEED is for the property tests, and for the moments at which the scorecard kills its exporters.
SEED     ?= $(RAPID_SEED)
PACKAGES  = ./...
TEST      = env POISONWATCH_TEST_REQUIRE=1 RAPID_SEED=$(or $(SEED),1) go test -count=1 -vet=off -p=4 -timeout=20m $(TESTFLAGS)

.PHONY: build dist image test test-deep test-seeds test-fuzz test-race scorecard test-compat test-package lint generate bench bench-sick bench-broker bench-payloads bench-rules bench-rabbitmq

build:
	$(BUILD) -o poisonwatch ./cmd/exporter

# A package's version must start with a digit, which that of a clone with no tag may not. goreleaser takes its targets only from the file.
dist:
	sed '$(if $(PLATFORMS),s/targets: .*/targets: [$(subst -,_,$(PLATFORMS:%=%,))]/)' .goreleaser.yaml | \
		VERSION=$(if $(findstring .,$(VERSION)),,0.0.0-)$(VERSION) REVISION=$(REVISION) DATE=$(DATE) \
		scripts/with-tools goreleaser -- goreleaser release --config=- --snapshot --clean --skip=docker

image:
	$(ENGINE) build --build-arg VERSION=$(VERSION) --build-arg REVISION=$(REVISION) $(IMAGEFLAGS) -t $(IMAGE) .

# Most packages wait for a broker, so four run at once even on two cores. The scorecard keeps time, and so runs alone.
# All its rows at that speed need more than two cores. These cost the most, or need a consumer that never waits for one.
HEAVY_ROWS := @cluster|connect-rolling-restart|kafka-flood|slow-loop-in-traffic|dramatiq-hangs|stream-(peer|protocol)
HEAVY_ROWS := $(HEAVY_ROWS)|(single-active|prefetch|one-of-four|pika|amid-traffic|all-failing|held|amqp10).*@plain
test:
	@go build -o exporter.test ./cmd/exporter
	@POISONWATCH_TEST_BINARY="$(CURDIR)/exporter.test" scripts/with-tools $(TOOLS) -- $(TEST) $(PACKAGES)
	@$(if $(TESTFLAGS),,$(MAKE) --no-print-directory scorecard SPEED=5 EXCEPT='$(HEAVY_ROWS)')

test-deep: test-seeds test-fuzz test-race

# Usage: $(call seeds,HOW_MANY). They are fresh, unless one is given.
seeds = $(or $(SEED),$(shell od -An -tu4 -N$$((4 * $(1))) /dev/urandom))
PROPERTY_PACKAGES = $(sort $(dir $(shell grep -rlE --include='*_test.go' 'pgregory.net/rapid|internal/dev/seeded' .)))
test-seeds:
	@for seed in $(call seeds,5); do \
		echo "make test-seeds SEED=$$seed"; \
		RAPID_SEED=$$seed go test -count=1 -vet=off -short $(PROPERTY_PACKAGES) || exit; \
	done

FUZZTIME ?= 10s
test-fuzz:
	@grep -roE --include='*_test.go' '^func Fuzz\w+' . | while read -r file fuzzer; do \
		go test -vet=off -run='^$$' -fuzz="^$$fuzzer\$$" -fuzztime=$(FUZZTIME) -fuzzminimizetime=100x "$${file%/*}" || exit; \
	done

# The corpus is arithmetic on much data, which the race detector makes ten times as slow.
test-race:
	$(MAKE) test SEED=$(strip $(call seeds,1)) TESTFLAGS='-race -p=2 -timeout=1h' PACKAGES="$$(go list $(PACKAGES) | grep -v /corpus$$ | xargs)"

# SPEED=1 is the default settings, and takes half an hour. ROWS and EXCEPT are regular expressions for the rows' names.
# RULES is a folder with other rules, such as those of an earlier release. DESCRIBE_ONLY=1 gives the exporter a Kafka user without Read.
SPEED ?= 1
scorecard:
	@cd e2e/scorecard && ../../scripts/with-tools $(CLIENTS) $(or $(VERSIONS),kafka rabbitmq-server) prometheus alertmanager -- \
		$(TEST) -timeout=45m -run=TestScorecard -speed=$(SPEED) -rows='$(value ROWS)' -except='$(value EXCEPT)' $(if $(RULES),-rules='$(abspath $(RULES))') $(if $(DESCRIBE_ONLY),-describe-only)

# The other supported versions of Kafka, RabbitMQ and Prometheus. `make test` has the newest Kafka, and 3.3 is the first
# whose KRaft mode is for production. Older brokers lack the newer kinds of group, and cannot lift a delivery limit
# as the rows on a cluster do.
test-compat:
	scripts/with-tools rabbitmq-server=3.13.7 promtool -- $(TEST) ./internal/read/rabbitmq/...
	scripts/with-tools rabbitmq-server=3.10.8 promtool -- $(TEST) ./internal/read/rabbitmq/...
	scripts/with-tools rabbitmq-server -- $(TEST) ./internal/read/rabbitmq -run=TestClusterWithoutStatistics -second-cluster
	$(MAKE) scorecard SPEED=5 VERSIONS='kafka=4.0.2 rabbitmq-server=3.13.7' EXCEPT='@cluster|@plain|amqp10|share|streams-protocol'
	$(MAKE) scorecard SPEED=5 VERSIONS='kafka=3.3.2 rabbitmq-server=3.10.8' EXCEPT='@cluster|@plain|amqp10|share|streams-protocol|848|scaled'
	scripts/build-promtool3 "$(CACHE)/prometheus-3"
	PATH="$(CACHE)/prometheus-3/bin:$$PATH" scripts/with-tools amtool -- $(TEST) ./alerts/

test-package:
	scripts/with-tools javac mvn kafka -- $(TEST) ./e2e/debian -package

lint:
	scripts/with-tools golangci-lint -- golangci-lint run ./...
	go vet ./...
	scripts/with-tools shellcheck -- shellcheck scripts/* .ci/run deploy/package/postinstall deploy/package/preremove
	scripts/with-tools actionlint -- actionlint
	@# Building the clients runs javac -Xlint:all -Werror.
	scripts/with-tools $(CLIENTS) -- sh -c 'ruff check --no-cache e2e && ruff format --no-cache --check e2e'
	@! grep -rnE --include='*.go' --exclude='*_test.go' '^[[:space:]]+go ' internal/judge || { echo 'A verdict starts no goroutine.'; exit 1; }

generate:
	go generate ./...

bench:
	go run ./cmd/bench $(if $(KMINION),-kminion="$(KMINION)")

bench-sick:
	go run ./cmd/bench -deaths
	go run ./cmd/bench -sick

# The tests' broker starts fast and stays small. This one gets the heap and the compiler of a production broker.
bench-broker:
	scripts/with-tools javac mvn kafka -- env _JAVA_OPTIONS='-Xmx3g -XX:TieredStopAtLevel=4' go run ./cmd/bench -broker -sizes=100000 $(if $(KMINION),-kminion="$(KMINION)")

bench-payloads:
	scripts/with-tools javac mvn kafka -- env _JAVA_OPTIONS='-Xmx3g -XX:TieredStopAtLevel=4' go run ./cmd/bench -payloads

bench-rules:
	scripts/with-tools prometheus -- $(TEST) -run='^$$' -bench=Rules -benchtime=3x ./e2e

bench-rabbitmq:
	scripts/with-tools rabbitmq-server -- $(TEST) -run='^$$' -bench=. -benchtime=10x ./internal/read/rabbitmq
