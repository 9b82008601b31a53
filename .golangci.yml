version: "2"

run:
  build-tags: [full]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - lll
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - usetesting
  settings:
    gocritic:
      disabled-checks: [ifElseChain]
    misspell:
      ignore-rules: [agin]
    lll:
      line-length: 150
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: strict
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [github.com/ahcp-mesh/ahcp]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
