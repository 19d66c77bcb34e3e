# Any image with Go 1.26 and CA roots can build it: no step needs a shell.
ARG BUILDER=golang:1.26

FROM ${BUILDER} AS base
# This makes an empty folder, for the last stage to copy with an owner.
WORKDIR /empty

# A release replaces this stage with a folder that holds the binary.
FROM base AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN ["go", "mod", "download"]
COPY . .
ARG VERSION=unknown
ARG REVISION=unknown
ENV CGO_ENABLED=0 \
    GOFLAGS="-trimpath '-ldflags=-s -w -X github.com/prometheus/common/version.Version=${VERSION} -X github.com/prometheus/common/version.Revision=${REVISION}'"
RUN ["go", "build", "-o", "/poisonwatch", "./cmd/exporter"]

FROM scratch
ARG VERSION=unknown
ARG REVISION=unknown
LABEL org.opencontainers.image.title="poisonwatch" \
      org.opencontainers.image.description="Prometheus exporter for poison messages in Kafka and RabbitMQ" \
      org.opencontainers.image.licenses="Apache-2.0" \
      org.opencontainers.image.version="${VERSION}" \
      org.opencontainers.image.revision="${REVISION}"
COPY --from=base /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY LICENSE /LICENSE
COPY --from=build /poisonwatch /bin/poisonwatch
# The files that --save writes go here, and the exporter's state to data/ below it. A new volume takes this folder's owner.
COPY --from=base --chown=65532:65532 /empty /saved
WORKDIR /saved
VOLUME /saved
ENV PATH=/bin
USER 65532:65532
EXPOSE 10073
ENTRYPOINT ["/bin/poisonwatch"]
