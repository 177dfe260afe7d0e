# Runs a pull request and its base in turn until the answer is sure, comments, and fails when something got worse.
# Copy it to .github/workflows/, fill in BENCHLENS_GIT_URL, and replace ./run-benchmarks.sh with what writes
# your results into the folder $BENCHLENS_OUTPUT. docs/measure.md has the rest.
name: Benchmark gate

on: pull_request

permissions:
  contents: read
  pull-requests: write

env:
  # The address of Benchlens's repository, and the commit to install. It is written here because a fork's
  # pull request gets no repository variables or secrets.
  BENCHLENS_GIT_URL: https://example.com/benchlens.git@COMMIT

# A run for an earlier push must not overwrite the comment of a later one.
concurrency:
  group: ${{ github.workflow }}-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"

      - name: Install Benchlens
        run: pipx install --python "$(command -v python)" "git+$BENCHLENS_GIT_URL"

      # Head is the pull request merged into its branch's newest commit, which is the merge's first parent. With
      # any older base, the branch's own regressions would be blamed on the pull request.
      # Exits with 1 for a regression, and with 3 when it cannot judge, as when a model has no result.
      - name: Measure
        working-directory: ${{ runner.temp }}
        run: >-
          benchlens measure HEAD^1 HEAD --git-repo "$GITHUB_WORKSPACE" --max-runs 48 --check --format markdown
          -- ./run-benchmarks.sh > comment.md

      # This and the next step also follow a crash or a timeout, so that no earlier verdict stays up.
      - name: Put the report in the run's summary
        if: always()
        working-directory: ${{ runner.temp }}
        run: |
          [ -s comment.md ] || echo "**No verdict:** the benchmarks did not finish, or could not be compared." \
            "See $GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID" > comment.md
          cat comment.md >> "$GITHUB_STEP_SUMMARY"

      - name: Comment on the pull request
        # A pull request from another repository gets a token that cannot comment.
        if: always() && github.event.pull_request.head.repo.full_name == github.repository
        working-directory: ${{ runner.temp }}
        # The gate's verdict is the job's, whether or not GitHub takes the comment.
        continue-on-error: true
        env:
          GH_TOKEN: ${{ github.token }}
          ISSUES: repos/${{ github.repository }}/issues
          NUMBER: ${{ github.event.pull_request.number }}
          # All workflows comment as one bot, so this job knows its own comment by the first line.
          MARKER: <!-- benchlens ${{ github.workflow }} ${{ github.job }} -->
        run: |
          { echo "$MARKER"; cat comment.md; } > body.md
          own=$(gh api --paginate "$ISSUES/$NUMBER/comments" --jq \
            '.[] | select(.user.login == "github-actions[bot]" and (.body | startswith(env.MARKER))) | .id')
          if [ -n "$own" ]; then
            gh api --silent --method PATCH "$ISSUES/comments/$(tail -n 1 <<< "$own")" --field body=@body.md
          else
            gh api --silent "$ISSUES/$NUMBER/comments" --field body=@body.md
          fi
