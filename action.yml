name: Run in a sandbox
description: Runs a script, or a coding agent, in a jail, and sums up what was refused and what to review.

inputs:
  run:
    description: The bash script to run in the jail.
    required: true
  working-directory:
    description: The folder that the jail may write.
    default: .
  preset:
    description: A preset to add to "ci", such as read-only or claude.
    default: default
  allow-hosts:
    description: The hosts, *.DOMAINs and @GROUPs that the jail may reach, with spaces or lines between them.
    default: ""
  secrets:
    description: NAME@HOST gives the jail a placeholder for the step's variable NAME, which works only toward that host. NAME gives the value.
    default: ""
  env:
    description: The names of further variables to pass in.
    default: ""
  config:
    description: More of a policy, as TOML.
    default: ""

outputs:
  log:
    description: The folder of this step's audit log.
    value: ${{ steps.jail.outputs.log }}

runs:
  using: composite
  steps:
    # One step: with "uses: ./" a second one would run a script that the jail could have changed.
    - id: jail
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: exec "$GITHUB_ACTION_PATH/packaging/action"
      env:
        INPUT_RUN: ${{ inputs.run }}
        INPUT_PRESET: ${{ inputs.preset }}
        INPUT_ALLOW_HOSTS: ${{ inputs.allow-hosts }}
        INPUT_SECRETS: ${{ inputs.secrets }}
        INPUT_ENV: ${{ inputs.env }}
        INPUT_CONFIG: ${{ inputs.config }}
