name: Test and publish

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - run: .ci/run
      - if: matrix.python == '3.11'
        uses: actions/upload-pages-artifact@v3
        with:
          path: _build/html

  # In the repository's settings, set the source of Pages to "GitHub Actions".
  publish:
    if: github.event_name == 'push'
    needs: test
    runs-on: ubuntu-24.04
    concurrency: pages
    permissions:
      id-token: write
      pages: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v4
