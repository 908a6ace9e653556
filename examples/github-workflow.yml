# Tests a pull request in a jail. Put your copy of this repository in place of
# OWNER/supervisor, and one of its commits in place of COMMIT.
name: Test
on: pull_request
permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - id: jail
        uses: OWNER/supervisor@COMMIT
        with:
          run: make test
          allow-hosts: "@registries"
          secrets: GH_TOKEN@api.github.com
        env:
          GH_TOKEN: ${{ github.token }}
      - if: always()
        uses: actions/upload-artifact@v5
        with:
          name: audit-log
          path: ${{ steps.jail.outputs.log }}
