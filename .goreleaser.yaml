# Run by "make dist", which sets the variables. See docs/development/releasing.md.
version: 2
project_name: sluice
dist: bin/goreleaser

# The build is always a snapshot, which needs no tag and publishes nothing.
snapshot:
  version_template: '{{ trimprefix .Env.VERSION "v" }}'

builds:
  - &program
    id: sluice
    binary: sluice
    main: ./functions/cmd/sluice
    env: [CGO_ENABLED=0]
    tags: [grpcnotrace]
    ldflags: ['-s -w -X main.version={{ .Env.VERSION }}']
    # GoReleaser takes no variable here, so .ci/dist puts PLATFORMS on this line.
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64]
  - <<: *program
    id: sluice-sandbox
    binary: sluice-sandbox
    main: ./functions/cmd/sluice-sandbox

archives:
  - id: full
    name_template: 'sluice_{{ .Version }}_{{ .Os }}_{{ .Arch }}'
    formats: [tar.gz]
    wrap_in_directory: true
    builds_info: &root {owner: root, group: root}
    files:
      - {src: LICENSE, info: *root}
      - {src: README.md, info: *root}
      - {src: CHANGELOG.md, info: *root}
      - {src: docs, info: *root}
      - {src: deploy/chart, info: *root}
      - {src: deploy/crds, info: *root}
      - {src: deploy/examples, info: *root}
      - {src: deploy/monitoring, info: *root}
      - {src: events/samples, info: *root}
      - {src: events/schemas, info: *root}
      - {src: 'bin/stage/archive/*', strip_parent: true, info: *root}
  # krew takes an archive with one program.
  - id: plugin
    ids: [sluice]
    name_template: 'kubectl-sluice_{{ .Version }}_{{ .Os }}_{{ .Arch }}'
    formats: [tar.gz]
    builds_info: *root
    files:
      - {src: LICENSE, info: *root}
      - {src: bin/stage/archive/THIRD_PARTY_LICENSES, strip_parent: true, info: *root}

krews:
  - name: sluice
    ids: [plugin]
    skip_upload: true
    url_template: '{{ .Env.DOWNLOAD_URL }}/{{ .ArtifactName }}'
    homepage: '{{ .Env.HOMEPAGE }}'
    short_description: Plan, price and operate node-pool autoscaling
    description: |
      Shows which nodes a cluster needs, what they cost and what keeps them, with
      nothing installed in it. Operates the Sluice autoscaler for OVHcloud Managed
      Kubernetes, OpenStack Magnum and Cluster API.

sboms:
  - artifacts: archive
    ids: [full]
    documents: ['{{ .ArtifactName }}.spdx.json']
    args: ['$artifact', --output, 'spdx-json=$document']
    env: [SYFT_CHECK_FOR_APP_UPDATE=false]

checksum:
  name_template: SHA256SUMS
  extra_files:
    - glob: bin/stage/dist/*

changelog:
  disable: true
