"""``projbench compare``: what got slower, bigger or worse."""

from pathlib import Path

import pandas as pd

from projbench.analysis.comparison import Limits, changes, other_hardware, pair_trials
from projbench.errors import InputError, unknown_name
from projbench.methods.spec import format_spec, parse_spec
from projbench.results.table import load_results, load_table_file


def compare(
    base: str | Path,
    new: str | Path | None = None,
    *,
    between: tuple[str, str] | None = None,
    min_time: float = 0.1,
    min_memory: float = 0.1,
    min_quality: float = 0.01,
    across_hardware: bool = False,
    quality_only: bool = False,
) -> pd.DataFrame:
    """Find what got slower, bigger or worse between two runs, or two variants of one run.

    Parameters
    ----------
    base, new : str or Path
        Each a run's folder or its ``results.parquet``. With ``between``, give only ``base``.
    between : pair of str, optional
        The names of two variants of that run; the second is held to the first.
    min_time, min_memory : float, default 0.1
        The least change that counts, as a share.
    min_quality : float, default 0.01
        The least change in a metric that counts.
    across_hardware : bool, default False
        Compare times although hardware or threads differ.
    quality_only : bool, default False
        Ignore time and memory.

    Returns
    -------
    pandas.DataFrame
        A row per data set, variant, size and measure. ``verdict`` is ``worse``, ``better``,
        ``changed`` for a metric with no direction, ``inconclusive`` (see ``repeats_needed``), or
        empty. ``attrs["notes"]`` has anything else worth knowing.

    Examples
    --------
    >>> compare("runs/umap", between=("old", "new")).query("verdict == 'worse'")  # doctest: +SKIP
    """
    limits = Limits(min_time, min_memory, min_quality)
    if not all(0 <= limit < float("inf") for limit in limits):
        raise InputError("The least changes that count must be numbers, 0 or more.")
    if (new is None) == (between is None) or (between and len(set(between)) != 2):
        raise InputError("Give two runs, or one run and --between with two of its variants.")
    before = _load(base)
    if between:
        (before, after), (base, new) = (_variant(before, name) for name in between), between
    else:
        after = _load(str(new))
    pairs = pair_trials(before, after, any_method=bool(between))
    matched = pairs[pairs["status_new"].notna()]
    if matched.empty:
        raise InputError(
            f"{base} and {new} share no data, size and mode."
            if between
            else "No trial of the two runs has the same data, method, parameters and size. "
            "Run one suite twice."
        )
    if not (pairs["status"] == "ok").any():
        reason = pairs["message"].iloc[0]
        raise InputError(f"No trial of {base} is ok, so there is nothing to compare with: {reason}")
    _refuse_other_scoring(matched, base, new)
    notes = []
    if (sides := other_hardware(pairs)) and not quality_only:
        if not across_hardware:
            raise InputError(
                f"{base} ran on {sides[0]}, and {new} on {sides[1]}, so their times do not "
                "compare. Pass --quality-only, or --across-hardware to compare them anyway."
            )
        notes.append(f"The times are from different hardware: {sides[0]}, then {sides[1]}.")
    if between and (matched["run_id"] != matched["run_id_new"]).any() and not quality_only:
        notes.append("The two were measured by different commands, so they were not interleaved.")
    if matched["repeat"].nunique() < 3:
        notes.append("With fewer than three repeats, only large changes stand out from noise.")
    if extra := len(after) - len(matched):
        notes.append(f"{extra:,} trials of {new} have no match, and were left out.")
    if between:
        pairs["variant"] = pairs["variant_new"].fillna(pairs["variant"])
    found = changes(pairs, limits, costs=not quality_only)
    found.attrs |= {"notes": notes, "trials": len(matched), "limits": limits._asdict()}
    return found


def _variant(table: pd.DataFrame, name: str) -> pd.DataFrame:
    rows = table[table["variant"].isin([name, format_spec(*parse_spec(name))])]
    if rows.empty:
        raise unknown_name("variant", name, table["variant"].unique())
    if (rows["status"] == "skipped").all():
        raise InputError(f"{name} did not run: {rows['message'].iloc[0]}")
    return rows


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


def _load(place: str | Path) -> pd.DataFrame:
    path = Path(place).expanduser()
    return load_table_file(path) if path.is_file() else load_results(path)
