# The release of a tag. `make dist` builds the same files, but no image, and publishes nothing.
version: 2
project_name: poisonwatch

builds:
  - main: ./cmd/exporter
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64, windows_arm64]
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags:
      - -s -w
      - -X github.com/prometheus/common/version.Version={{ .Version }}
      # In a clone with no remote, goreleaser knows no commit. `make dist` names it.
      - -X github.com/prometheus/common/version.Revision={{ envOrDefault "REVISION" .FullCommit }}
      - -X github.com/prometheus/common/version.BuildDate={{ envOrDefault "DATE" .CommitDate }}

snapshot:
  version_template: "{{ .Env.VERSION }}"

archives:
  - name_template: "poisonwatch-{{ .Version }}.{{ .Os }}-{{ .Arch }}"
    wrap_in_directory: true
    format_overrides:
      - {goos: windows, formats: [zip]}
    files: [LICENSE, "*.md", docs/*.*, docs/reference/*, alerts/*.yml, alerts/runbooks/*, dashboards/*.json, deploy/systemd/*]

checksum:
  name_template: sha256sums.txt

nfpms:
  - formats: [deb, rpm]
    file_name_template: "poisonwatch-{{ .Version }}.{{ .Os }}-{{ .Arch }}"
    description: Prometheus exporter for poison messages in Kafka and RabbitMQ
    maintainer: The poisonwatch authors
    license: Apache-2.0
    section: net
    recommends: [ca-certificates]
    contents:
      - {src: deploy/systemd/poisonwatch.service, dst: /usr/lib/systemd/system/poisonwatch.service}
      - {src: deploy/package/poisonwatch.yml, dst: /etc/poisonwatch/poisonwatch.yml, type: config|noreplace}
      - {src: alerts/*.yml, dst: /usr/share/poisonwatch/alerts/}
      - {src: dashboards/*.json, dst: /usr/share/poisonwatch/dashboards/}
      - {src: LICENSE, dst: /usr/share/doc/poisonwatch/copyright}
    scripts:
      postinstall: deploy/package/postinstall
      preremove: deploy/package/preremove

# goreleaser's folder, which holds the binary, stands in for the Dockerfile's stage "build".
dockers:
  - &image
    goarch: amd64
    image_templates: ["{{ .Env.IMAGE }}:{{ .Version }}-amd64"]
    use: buildx
    extra_files: [LICENSE]
    build_flag_templates:
      - --platform=linux/amd64
      - --build-context=build=.
      - --provenance=false
      - --build-arg=VERSION={{ .Version }}
      - --build-arg=REVISION={{ .FullCommit }}
  - <<: *image
    goarch: arm64
    image_templates: ["{{ .Env.IMAGE }}:{{ .Version }}-arm64"]
    build_flag_templates:
      - --platform=linux/arm64
      - --build-context=build=.
      - --provenance=false
      - --build-arg=VERSION={{ .Version }}
      - --build-arg=REVISION={{ .FullCommit }}

docker_manifests:
  - name_template: "{{ .Env.IMAGE }}:{{ .Version }}"
    image_templates: ["{{ .Env.IMAGE }}:{{ .Version }}-amd64", "{{ .Env.IMAGE }}:{{ .Version }}-arm64"]

release:
  prerelease: auto
  header: Before you upgrade, read CHANGELOG.md in the archive.
