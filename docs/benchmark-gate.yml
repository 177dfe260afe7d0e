# Benchmarks a pull request and its base on one machine, comments, and fails when something got worse.
# Copy it to .github/workflows/. Set the repository variable BENCHLENS_GIT_URL to the address of this
# project's repository, with @<commit> to pin it. Replace ./run-benchmarks.sh with what writes your results.
name: Benchmark gate

on: pull_request

permissions:
  contents: read
  pull-requests: write

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          path: head
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          path: base
          ref: ${{ github.event.pull_request.base.sha }}
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"

      - name: Install Benchlens
        env:
          BENCHLENS_GIT_URL: ${{ vars.BENCHLENS_GIT_URL }}
        run: pipx install --python "$(command -v python)" "git+$BENCHLENS_GIT_URL"

      - name: Run the benchmarks
        run: |
          mkdir before after
          (cd base && ./run-benchmarks.sh ../before)
          (cd head && ./run-benchmarks.sh ../after)
          # Says that this is a full run, so that a model with no result fails the gate.
          echo '{"trigger": "scheduled"}' > after/run.json

      - name: Compare
        run: benchlens compare before after --check --format markdown > comment.md

      - name: Publish the report
        if: ${{ !cancelled() && hashFiles('comment.md') != '' }}
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          NUMBER: ${{ github.event.pull_request.number }}
          FROM_FORK: ${{ github.event.pull_request.head.repo.fork }}
        run: |
          cat comment.md >> "$GITHUB_STEP_SUMMARY"
          # A fork's token cannot comment.
          if [ "$FROM_FORK" != true ] && [ -s comment.md ]; then
            gh pr comment "$NUMBER" --body-file comment.md --edit-last --create-if-none
          fi
