version: 2
project_name: wasmworker
builds:
  - main: ./cmd/wasmworker
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/wasmworker/wasmworker/internal/service.release={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files: [LICENSE, README.md, CHANGELOG.md, docs/**/*, docs/*, deploy/**/*, deploy/*]
checksum:
  name_template: checksums.txt
changelog:
  disable: true
