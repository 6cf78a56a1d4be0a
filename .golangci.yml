version: "2"
run:
  timeout: 10m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    depguard:
      rules:
        pure:
          files: ["**/internal/plan/**", "**/internal/fit/**", "**/internal/snapshot/**", "!$test"]
          deny:
            - {pkg: k8s.io/client-go, desc: planning does no I/O}
            - {pkg: net/http, desc: planning does no I/O}
            - {pkg: sluice.dev/sluice/internal/kube, desc: planning does no I/O}
            - {pkg: sluice.dev/sluice/internal/provider, desc: planning does no I/O}
        product:
          files: ["!**/sandbox/**", "!**/sluice-sandbox/**", "!**/e2e/**", "!$test"]
          deny:
            - {pkg: sluice.dev/sluice/internal/sandbox, desc: the sandbox is never linked into sluice}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  exclusions:
    paths: [zz_generated]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
