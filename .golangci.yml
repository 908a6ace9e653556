version: "2"

linters:
  default: standard
  enable:
    - copyloopvar
    - errorlint
    - forbidigo
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - wastedassign
  settings:
    errcheck:
      # A failed close of a descriptor that was only read, or a failed write
      # to the user's own terminal, has no remedy.
      exclude-functions:
        - (*os.File).Close
        - (io.Closer).Close
        - (net.Conn).Close
        - (net.Listener).Close
        - golang.org/x/sys/unix.Close
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    forbidigo:
      forbid:
        - pattern: ^os\.IsNotExist$
          msg: it misses wrapped errors; use errors.Is
        - pattern: ^os\.Create$
          msg: it follows links and makes a world-readable file; use os.OpenFile
    nolintlint:
      require-explanation: true
      require-specific: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable:
    - gofmt
