# Tests in a jail, in an unprivileged container. Set SUPERVISOR_URL and SUPERVISOR_SHA256 in the
# project's CI variables, to where you have put the archive from "make dist" and to its checksum.
test:
  image: buildpack-deps:bookworm
  before_script:
    - curl -fsS -o "$HOME/supervisor.tar.gz" "$SUPERVISOR_URL"
    - echo "$SUPERVISOR_SHA256  $HOME/supervisor.tar.gz" | sha256sum -c
    - mkdir -p "$HOME/.local" && tar -C "$HOME/.local" --strip-components=1 -xf "$HOME/supervisor.tar.gz"
  script:
    - ~/.local/bin/supervisor run --policy ci --allow-host @registries -- make test
  after_script:
    # The jail could have left links under these names, so the folder is made anew. Either line stops the script if it fails.
    - rm -rf sandbox
    - mkdir sandbox
    - ~/.local/bin/supervisor log --summary --session all | tee sandbox/summary.md
    - ~/.local/bin/supervisor log --json > sandbox/audit.jsonl
  artifacts:
    when: always
    paths: [sandbox]
