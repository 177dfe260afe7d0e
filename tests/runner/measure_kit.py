"""A shell program that reports what a test tells it to, and notes each call. All is synthetic."""

import shlex

from command_kit import run

# $1 is the side. $2 is shell code, which sees the side's run $n and may set any model's latency, as $a,
# to a number, to `failed` or to nothing.
PROGRAM = """
echo "$1 $(echo ${BENCHLENS_MODELS-all} | tr ' ' ,)" >> "$CALLS"
n=$(grep -c "^$1" "$CALLS") call=$(wc -l < "$CALLS") a=100 b=100 c=100
file=$BENCHLENS_OUTPUT/results.csv
eval "$2"
echo model,metric,value,unit,status > "$file"
for model in ${BENCHLENS_MODELS-a b c}; do
    eval "value=\\$$model"
    case $value in
        failed) echo "$model,,,,failed" ;;
        ?*) echo "$model,latency,$value,ms,ok" ;;
    esac
done >> "$file"
eval "$after"
"""


class Bench:
    def __init__(self, root):
        self.root, self.out = root, root / "out"
        (root / "bench.sh").write_text(PROGRAM)

    def arguments(self, base, head, *options):
        base, head = (
            shlex.join(["sh", str(self.root / "bench.sh"), *side])
            for side in [("base", base), ("head", head)]
        )
        return ["measure", "--base", base, "--head", head, "--work-dir", self.root / "work", *options]

    def run(self, base, head, *options):
        return run(*self.arguments(base, head, *options))

    def measure(self, base, head, *options):
        """Return the JSON, which must be that of `compare` on the folders that were kept."""
        result = self.run(base, head, "--out", self.out, "--format", "json", "--check", *options)
        assert result.code != 2, result.err
        again = run("compare", self.out / "base", self.out / "head", "--format", "json", "--check")
        answer, compared = result.json, again.json
        assert result.code == again.code
        assert {key: answer[key] for key in compared} | {"notes": []} == compared | {"notes": []}
        assert set(compared["notes"]) <= set(answer["notes"])
        assert answer["runs"] == len(self.calls)
        return answer

    @property
    def calls(self):
        path = self.root / "calls"
        return [tuple(line.split()) for line in path.read_text().splitlines()] if path.exists() else []


def failing(answer):
    return sorted({row["model"] for row in answer["rows"] if row["fails_gate"]})


def cycle(model, *values):
    """Return code that gives the model each of these values in turn."""
    return f"set -- {' '.join(map(str, values))}; shift $(((n - 1) % $#)); {model}=$1"
