"""Keeps asv's history. Each commit's source is measured in this one environment.

python -m bench.track record [COMMIT]
python -m bench.track compare BASE NEW
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
RUNS = ROOT / ".asv" / "runs"
_FACTOR = "1.25"  # the scorer and the harness have one figure each, and so no measure of noise


def call(*command: str | Path, **options: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, cwd=ROOT, text=True, **{"check": True} | options)


def asv(*arguments: str, **options: object) -> subprocess.CompletedProcess[str]:
    return call(sys.executable, "-m", "asv", *arguments, **options)


def resolve(commit: str) -> str:
    found = call("git", "rev-parse", "--verify", f"{commit}^{{commit}}", stdout=subprocess.PIPE)
    return found.stdout.strip()


def record(commit: str = "HEAD", only: str = "") -> str:
    """What is measured is the commit, whatever the working tree holds."""
    commit = resolve(commit)
    if not (Path.home() / ".asv-machine.json").exists():
        asv("machine", "--yes")
    if not only:
        shutil.rmtree(RUNS / commit, ignore_errors=True)
    with tempfile.TemporaryDirectory() as copy:
        call("git", "archive", "--output", f"{copy}/source.tar", commit, "src")
        call("tar", "-x", "-C", copy, "-f", f"{copy}/source.tar")
        settings = {"ASV_PYTHONPATH": f"{copy}/src", "PROJBENCH_KEEP_RUN": str(RUNS / commit)}
        chosen = ["--bench", only] if only else []
        asv("run", "--show-stderr", "--set-commit-hash", commit, *chosen, env=os.environ | settings)
    return commit


def compare(base: str, new: str) -> int:
    """Both are measured now, since a figure from another day says as much about the machine."""
    base, new = record(base), record(new)
    slower = _slower(base, new)
    for commits in (new, base), (base, new):
        if slower:  # one figure can be the machine's doing, but hardly three in a row
            only = "|".join(re.escape(name.split("(")[0]) for name in slower)
            for commit in commits:
                record(commit, only)
            slower &= _slower(base, new)
    for name in sorted(slower):
        print(f"Regression: {name}")
    methods = call(
        sys.executable, "-m", "projbench", "compare", RUNS / base, RUNS / new, check=False
    )
    return methods.returncode or int(bool(slower))


def _slower(base: str, new: str) -> set[str]:
    table = asv("compare", "--factor", _FACTOR, base, new, stdout=subprocess.PIPE).stdout
    print(table)
    cells = [[cell.strip() for cell in line.split("|")] for line in table.splitlines()]
    return {row[-2] for row in cells if row[1:2] == ["+"] and ".Methods." not in row[-2]}


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["record", *commit] if len(commit) <= 1:
            record(*commit)
        case ["compare", base, new]:
            sys.exit(compare(base, new))
        case _:
            sys.exit(__doc__)
