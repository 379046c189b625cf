---
name: Tests
"on":
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: 17 3 * * 1
permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {python: "3.10", ansible: ansible-core==2.17.*}
          - {python: "3.13", ansible: ansible-core}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: echo '${{ matrix.ansible }}' >"$RUNNER_TEMP/constraints.txt"
      - run: PIP_CONSTRAINT=$RUNNER_TEMP/constraints.txt scripts/test

  run:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: scripts/run
      - run: tests/programs/use_the_stack.sh ~/.local/opt/gpufleet

  real-distributions:
    runs-on: ubuntu-24.04
    env:
      GPUFLEET_LAB_IMAGE_DEBIAN12: ubuntu:24.04
      GPUFLEET_LAB_IMAGE_DEBIAN13: rockylinux:9
    steps:
      - uses: actions/checkout@v4
      - run: scripts/test molecule

  live:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: scripts/test --live
