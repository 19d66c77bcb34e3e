name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write
  packages: write

jobs:
  release:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Name the image after the repository
        run: echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}" >> "$GITHUB_ENV"
      - uses: goreleaser/goreleaser-action@v6
        with:
          version: v2.11.2
          args: release --clean
        env:
          GITHUB_TOKEN: ${{ github.token }}
      - name: Publish the chart, with that image as its default
        run: |
          version=${GITHUB_REF_NAME#v}
          sed -i "s|^  repository: .*|  repository: $IMAGE|" deploy/helm/poisonwatch/values.yaml
          helm package deploy/helm/poisonwatch --version "$version" --app-version "$version" --destination dist
          helm push "dist/poisonwatch-$version.tgz" "oci://$IMAGE/charts"
