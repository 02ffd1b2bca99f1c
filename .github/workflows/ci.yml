# Its logic is in scripts, so that it can be run and mended without GitHub.
name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    container: python:3.13-bookworm
    steps:
      - uses: actions/checkout@v5
      - run: apt-get update -qq && apt-get install -qq --yes python3.11-venv
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: bash .ci/run

  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python tools/run.py release "$TAG"
        env:
          TAG: ${{ github.ref_type == 'tag' && github.ref_name || '' }}
      - uses: actions/upload-artifact@v6
        with:
          name: dist
          path: dist

  try:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        system: [windows-latest, macos-latest]
        python: ["3.11", "3.13"]
    runs-on: ${{ matrix.system }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v7
        with:
          name: dist
          path: dist
      - run: python tools/run.py try-zip

  publish:
    if: github.ref_type == 'tag'
    needs: [test, try]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: dist
          path: dist
      - run: gh release create "$GITHUB_REF_NAME" dist/* --notes-file dist/notes.md
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
