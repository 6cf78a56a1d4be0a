name: release

on:
  push:
    tags: ['v[0-9]+.[0-9]+.[0-9]+*']

permissions:
  contents: write
  packages: write

jobs:
  release:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    env:
      VERSION: ${{ github.ref_name }}
      HOMEPAGE: ${{ github.server_url }}/${{ github.repository }}
      DOWNLOAD_URL: ${{ github.server_url }}/${{ github.repository }}/releases/download/${{ github.ref_name }}
      GOFLAGS: -trimpath
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
          check-latest: true
          cache: false
      - uses: mamba-org/setup-micromamba@v2
      - name: Name the image after this repository
        run: echo "REPOSITORY=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"
      - run: make test-release
      - run: make dist
      - name: Push the image
        env:
          TOKEN: ${{ github.token }}
        run: |
          crane=$(.ci/release-tools)/bin/crane
          "$crane" auth login "${REPOSITORY%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          "$crane" push bin/image "$REPOSITORY:$VERSION"
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$VERSION" bin/dist/* --draft --verify-tag --notes "See CHANGELOG.md. The image is $REPOSITORY:$VERSION."
