version: "2"
run:
  build-tags: [integration]
  timeout: 15m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint # Errors are told apart with errors.Is, never by text or identity.
    - gocognit
    - misspell
    - nilerr # A swallowed error can become a false "done".
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # Imports flow one way. Each rule denies all of our packages but those it allows.
      rules:
        binaries:
          list-mode: lax
          files: ["!$test", "!**/integration/**", "!**/internal/fixture/**", "!**/*test/*.go"]
          deny:
            - {pkg: github.com/stretchr/testify, desc: test code stays out of the binaries}
            - {pkg: github.com/apache/iceberg-go/table, desc: its init adds about 100 ms to every start}
            - {pkg: github.com/apache/iceberg-go/catalog, desc: it imports iceberg-go/table}
            - {pkg: github.com/segpurge/segpurge/internal/fixture, desc: test code stays out of the binaries}
            - {pkg: github.com/segpurge/segpurge/internal/servicetest, desc: test code stays out of the binaries}
        api:
          list-mode: lax
          files: ["${base-path}/api/**", "!$test"]
          deny: [{pkg: github.com/segpurge/segpurge, desc: see docs/architecture.md}]
          allow:
            - github.com/segpurge/segpurge/api
            - github.com/segpurge/segpurge/tasks
            - github.com/segpurge/segpurge/table
            - github.com/segpurge/segpurge/predicate
        tasks:
          list-mode: lax
          files: ["${base-path}/tasks/**", "!$test"]
          deny: [{pkg: github.com/segpurge/segpurge, desc: see docs/architecture.md}]
          allow:
            - github.com/segpurge/segpurge/tasks
            - github.com/segpurge/segpurge/table
            - github.com/segpurge/segpurge/predicate
        table:
          list-mode: lax
          files: ["${base-path}/table/**", "!$test"]
          deny: [{pkg: github.com/segpurge/segpurge, desc: see docs/architecture.md}]
          allow:
            - github.com/segpurge/segpurge/table
            - github.com/segpurge/segpurge/predicate
        pinot:
          list-mode: lax
          files: ["${base-path}/pinot/**", "!$test"]
          deny: [{pkg: github.com/segpurge/segpurge, desc: see docs/architecture.md}]
          allow:
            - github.com/segpurge/segpurge/pinot
            - github.com/segpurge/segpurge/table
            - github.com/segpurge/segpurge/segstore
            - github.com/segpurge/segpurge/rewrite
            - github.com/segpurge/segpurge/upsert
            - github.com/segpurge/segpurge/segment
            - github.com/segpurge/segpurge/predicate
        lake:
          list-mode: lax
          files: ["${base-path}/lake/**", "!$test"]
          deny: [{pkg: github.com/segpurge/segpurge, desc: see docs/architecture.md}]
          allow:
            - github.com/segpurge/segpurge/lake
            - github.com/segpurge/segpurge/table
            - github.com/segpurge/segpurge/predicate
            - github.com/segpurge/segpurge/segstore
        segstore:
          list-mode: lax
          files: ["${base-path}/segstore/**", "!$test"]
          deny: [{pkg: github.com/segpurge/segpurge, desc: see docs/architecture.md}]
          allow:
            - github.com/segpurge/segpurge/segstore
        upsert:
          list-mode: lax
          files: ["${base-path}/upsert/**", "!$test"]
          deny: [{pkg: github.com/segpurge/segpurge, desc: see docs/architecture.md}]
          allow:
            - github.com/segpurge/segpurge/upsert
            - github.com/segpurge/segpurge/rewrite
            - github.com/segpurge/segpurge/segment
        rewrite:
          list-mode: lax
          files: ["${base-path}/rewrite/**", "!$test"]
          deny: [{pkg: github.com/segpurge/segpurge, desc: see docs/architecture.md}]
          allow:
            - github.com/segpurge/segpurge/rewrite
            - github.com/segpurge/segpurge/segment
        segment:
          list-mode: lax
          files: ["${base-path}/segment/**", "!$test"]
          deny: [{pkg: github.com/segpurge/segpurge, desc: see docs/architecture.md}]
          allow:
            - github.com/segpurge/segpurge/segment
        predicate:
          list-mode: lax
          files: ["${base-path}/predicate/**", "!$test"]
          deny: [{pkg: github.com/segpurge/segpurge, desc: see docs/architecture.md}]
          allow:
            - github.com/segpurge/segpurge/predicate
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
