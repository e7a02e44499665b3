"""``projbench compare``: what got slower, bigger or worse."""

from pathlib import Path

import pandas as pd

from projbench.analysis.comparison import DOUBTFUL, Limits, changes, other_hardware, pair_trials
from projbench.errors import InputError
from projbench.results.table import load_results, load_table_file

_NAMED = 5


def compare(
    base: str | Path,
    new: str | Path,
    *,
    min_time: float = 0.1,
    min_memory: float = 0.1,
    min_quality: float = 0.01,
    across_hardware: bool = False,
    quality_only: bool = False,
) -> pd.DataFrame:
    """A row per cell and measure of two runs, each a folder or its ``results.parquet``.

    ``verdict`` is ``worse`` for a regression, ``better``, ``changed`` where that is all that can
    be said, or empty within the noise. Of a change in time, ``machine`` is the part that the cores'
    speed explains, and ``change`` the rest. ``attrs["notes"]`` has anything else worth knowing.
    """
    limits = Limits(min_time, min_memory, min_quality)
    if not all(0 <= limit < float("inf") for limit in limits):
        raise InputError("The least changes that count must be numbers, 0 or more.")
    before, after = _load(Path(base).expanduser()), _load(Path(new).expanduser())
    pairs = pair_trials(before, after)
    matched = pairs[pairs["status_new"].notna()]
    if not (pairs["status"] == "ok").any():
        raise InputError(f"No trial of {base} is ok, so there is nothing to compare with.")
    _refuse_other_scoring(matched, base, new)
    notes = []
    if (sides := other_hardware(pairs)) and not quality_only:
        if not across_hardware:
            raise InputError(
                f"{base} ran on {sides[0]}, and {new} on {sides[1]}, so their times do not "
                "compare. Pass --quality-only, or --across-hardware to compare them anyway."
            )
        notes.append(f"The times are from different hardware: {sides[0]}, then {sides[1]}.")
    if matched["repeat"].nunique() < 3:
        notes.append("With fewer than three repeats, only large changes stand out from noise.")
    if extra := len(after) - len(matched):
        notes.append(f"{extra:,} trials of the new run have no match, and were left out.")
    found = changes(pairs, limits, costs=not quality_only)
    if len(unsure := found[found["message"] == DOUBTFUL]):
        names = (unsure["measure"] + " of " + unsure["variant"]).unique().tolist()
        more = f" and {len(names) - _NAMED} more" * (len(names) > _NAMED)
        notes.append(
            f"Some results look worse, but vary too much to be sure: {', '.join(names[:_NAMED])}"
            f"{more}. More --repeats may tell."
        )
    found.attrs |= {"notes": notes, "trials": len(matched)}
    return found


def _refuse_other_scoring(matched: pd.DataFrame, base: object, new: object) -> None:
    """Such scores differ by themselves, and passing over them could pass a regression."""
    both = matched[(matched["status"] == "ok") & (matched["status_new"] == "ok")]
    for name in "k", "n_scored", "n_ranked":
        for row in both[both[name] != both[f"{name}_new"]].to_dict("records")[:1]:
            raise InputError(
                f"{row['variant']} at {row['n_samples']:,} rows was scored with {name} = "
                f"{row[name]:.0f} in {base}, and {row[f'{name}_new']:.0f} in {new}, so the scores "
                "do not compare. Run the same suite into both folders, which scores them alike."
            )


def _load(path: Path) -> pd.DataFrame:
    return load_table_file(path) if path.is_file() else load_results(path)
