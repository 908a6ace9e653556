#cloud-config
# An ephemeral Debian or Ubuntu machine that does one task in a jail, reports on its
# console and powers off. Fill in /etc/agent/task.env, and your agent's command.
packages: [curl, git, make]

users:
  - name: agent
    shell: /bin/bash

write_files:
  - path: /etc/agent/task.env
    content: |
      SUPERVISOR_URL=https://downloads.example.com/agent-supervisor.deb
      SUPERVISOR_SHA256=checksum-from-SHA256SUMS
      REPOSITORY=https://git.example.com/team/project.git
  - path: /etc/agent/install
    permissions: "0755"
    content: |
      #!/bin/sh -e
      cd "$(mktemp -d)"
      curl -fsS -o package.deb "$SUPERVISOR_URL"
      echo "$SUPERVISOR_SHA256  package.deb" | sha256sum -c
      dpkg -i package.deb
  - path: /etc/agent/task
    permissions: "0755"
    content: |
      #!/bin/sh -e
      git clone -q "$REPOSITORY" "$HOME/project"
      cd "$HOME/project"
      trap 'supervisor log --summary --session all' EXIT
      supervisor run --policy ci --allow-host @registries -- make test

runcmd:
  - set -a && . /etc/agent/task.env && /etc/agent/install && runuser -u agent -- /etc/agent/task

power_state:
  mode: poweroff
