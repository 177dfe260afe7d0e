#!/bin/sh
# Makes the git repository that docs/walkthrough.md bisects, in a new folder. It stands in for the commits
# between two nights of the synthetic sample: one loses the fused attention, and one does not build.
# Its benchmark times nothing. It makes up a noisy latency, the same for every reader.
set -eu
mkdir "$1"
cd "$1"
git init --quiet --initial-branch main --object-format sha1

cat > bench.py <<'PYTHON'
import os
import random
from pathlib import Path

from attention import FUSED

earlier = Path("runs.txt")
with earlier.open("a") as file:
    file.write("x")
noise = random.Random(os.environ["BENCHLENS_COMMIT"] + earlier.read_text()).random()
latency = (41.2 if FUSED else 50.3) * (0.99 + 0.02 * noise)
results = Path(os.environ["BENCHLENS_OUTPUT"], "results.csv")
results.write_text(f"model,metric,value\nBertForMaskedLM,latency(ms),{latency:.2f}\n")
PYTHON

# commit TITLE [CONTENT OF attention.py]. Fixed names and dates give fixed hashes.
commit() {
    number=$((${number:-0} + 1))
    [ $# -lt 2 ] || echo "$2" > attention.py
    echo "$1" >> changes.txt
    git add .
    when="$((1796860800 + number * 3600)) +0000"
    GIT_AUTHOR_NAME=Demo GIT_AUTHOR_EMAIL=demo@example.com GIT_AUTHOR_DATE=$when \
        GIT_COMMITTER_NAME=Demo GIT_COMMITTER_EMAIL=demo@example.com GIT_COMMITTER_DATE=$when \
        git -c core.hooksPath=/dev/null commit --quiet --no-gpg-sign --message "$1 (#$number)"
}

chores() {
    for _ in $(seq "$1"); do commit "Update the docs"; done
}

commit "Fuse attention" "FUSED = True"
git tag --no-sign dec-10
chores 7
commit "Tidy the attention pass" "FUSED = (True"
commit "Close the bracket" "FUSED = True"
chores 2
commit "Allow any attention mask" "FUSED = False"
chores 4
git tag --no-sign dec-11
