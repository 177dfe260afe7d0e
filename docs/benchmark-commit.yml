# Benchmarks one commit of the main branch on CI's hardware, and sends the results to a Benchlens server.
# Copy it to .github/workflows/. Set the variable BENCHLENS_URL and the secret BENCHLENS_TOKEN, and replace the
# runner's label and ./run-benchmarks.sh with those of your nightly job.
name: Benchmark one commit
run-name: Benchmark ${{ inputs.commit }}

on:
  workflow_dispatch:
    inputs:
      # GitHub dispatches on a branch or a tag only, so the commit is an input.
      commit:
        description: The full hash that `benchlens bisect --next` printed
        required: true
      project:
        description: The alert's project
        default: inductor

permissions:
  contents: read

jobs:
  benchmark:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ inputs.commit }}
          path: source
          persist-credentials: false

      - name: Run the benchmarks
        run: |
          rm -rf results results.zip
          mkdir results
          cd source
          # A commit that gives nothing is reported too, or --next would ask for it again.
          ./run-benchmarks.sh ../results || echo "##[error]The benchmarks failed." > ../results/failed.log

      - name: Send the results
        env:
          BENCHLENS_URL: ${{ vars.BENCHLENS_URL }}
          BENCHLENS_TOKEN: ${{ secrets.BENCHLENS_TOKEN }}
          PROJECT: ${{ inputs.project }}
        run: |
          # The commit's own time puts this run between the two nights, and not after the newest.
          git -C source log -1 --format='{"commit": "%H", "commit_time": "%cI"}' > results/run.json
          python3 -m zipfile --create results.zip results
          project=$(python3 -c 'import os, urllib.parse; print(urllib.parse.quote(os.environ["PROJECT"], safe=""))')
          curl --fail-with-body --header "Authorization: Bearer $BENCHLENS_TOKEN" --data-binary @results.zip \
            "$BENCHLENS_URL/api/runs?run_id=$GITHUB_RUN_ID&attempt=$GITHUB_RUN_ATTEMPT&trigger=on_demand&set=project=$project"
