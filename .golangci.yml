version: "2"
run:
  timeout: 20m
  build-tags: [knative, kueue, magnum, measure]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  exclusions:
    paths: [zz_generated]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
