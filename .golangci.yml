version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - gocritic
    - lll
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    errcheck:
      # Closing what was only read, and printing to a terminal, have no failure worth handling.
      exclude-functions:
        - (io.Closer).Close
        - (io.ReadCloser).Close
        - (net.Conn).Close
        - (*os.File).Close
        - (*github.com/fsnotify/fsnotify.Watcher).Close
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    lll:
      line-length: 130
      tab-width: 4
    misspell:
      # ECT is a request header.
      ignore-rules: [cancelled, ect]
  exclusions:
    rules:
      # A table of cases reads best with one case to a line.
      - { path: _test\.go, linters: [lll] }
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [onlooker]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
