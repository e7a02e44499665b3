"""The probes, as sentences, a table and pictures."""

from typing import Any, NamedTuple

import pandas as pd

from projbench.report.formats import number_text
from projbench.report.tables import Table

_ABOUT = {
    "impostor": (
        "Impostor clusters",
        "The same constant is added to every squared distance, until the two clusters are all but "
        "gone from the data. A silhouette of 1 means clean clusters, and 0 means none. PCA "
        "still shows them, but fainter; t-SNE ignores the constant, and so does not fade.",
    ),
    "poison": (
        "The poison point",
        "One row is added at the mean of two clusters in 2,000 dimensions. The other 400 rows, and "
        "the distances among them, stay as they were.",
    ),
    "outlier": (
        "Outlier suppression",
        "One row is moved further and further from a Gaussian cloud. Its strength is its distance "
        "to the nearest other point, over the diameter of the cloud.",
    ),
    "simplex": (
        "Instability near a regular simplex",
        "200 rows lie equally far apart, and are nudged toward three patterns. No distance changes "
        "by as much as 1%. A Procrustes disparity of 0 means the same picture, and 1 an unrelated "
        "one. Any method that finds the only structure there is will show it, PCA included.",
    ),
    "seeds": ("Stability across seeds", "The same rows are laid out with two seeds."),
    "more_rows": (
        "Stability under 1% more rows",
        "The seed stays, and 1% more rows come after the others. The rows in common are compared.",
    ),
    "perplexity": ("Perplexity", "The same rows and seed, beside the layout at perplexity 30."),
}
_CLUSTERED = 0.25  # the silhouette below which Kaufman and Rousseeuw see no structure
_STABLE, _UNSTABLE = 0.05, 0.25


class ProbeResult(NamedTuple):
    curve: str
    sentence: str
    cases: list[Any]  # rows of ``load_probes``


class ProbeSection(NamedTuple):
    title: str
    explanation: str
    results: list[ProbeResult]


def probe_sections(probes: pd.DataFrame) -> list[ProbeSection]:
    sections = []
    for (probe, subject), rows in probes.groupby(["probe", "subject"], sort=False):
        title, explanation = _ABOUT[probe]
        results = []
        for curve, group in rows.groupby("curve", sort=False):
            cases = list(group.itertuples())
            results.append(ProbeResult(curve, f"{curve} {_sentence(probe, cases)}.", cases))
        sections.append(ProbeSection(title + f": {subject}" * bool(subject), explanation, results))
    return sections


def probe_table(probes: pd.DataFrame) -> Table:
    rows = [
        [*row[:5], *(probe_number(value) for value in row[5:9])]
        for row in probes.itertuples(index=False)
    ]
    headings = [
        "Probe",
        "Data",
        "Method",
        "Case",
        "Measure",
        "In the data",
        "Median",
        "Low",
        "High",
    ]
    return Table("probes", headings, rows, range(5, 9))


def probe_number(value: float) -> str:
    if pd.isna(value) or abs(value) == float("inf"):
        return "" if pd.isna(value) else "infinite"
    return number_text(value) if abs(value) >= 1 else f"{value:.3f}"


def _sentence(probe: str, cases: list[Any]) -> str:
    first, last = cases[0], cases[-1]
    before, after, truth = map(probe_number, (first.value, last.value, last.in_data))
    if len(cases) < 2 or all(pd.isna(case.value) for case in cases):
        return "gave too few usable layouts to judge"
    if probe == "impostor":
        claim = "draws" if last.value > _CLUSTERED else "does not draw"
        return (
            f"{claim} clusters that the data hardly has: its silhouette goes from {before} to "
            f"{after}, and the data's from {probe_number(first.in_data)} to {truth}"
        )
    if probe == "poison":
        claim = "loses much of" if last.value < 0.75 * first.value else "keeps"
        if first.value < _CLUSTERED:
            claim = "never showed"
        return f"{claim} the clusters' separation: its silhouette goes from {before} to {after}"
    if probe == "outlier":
        claim = "hides" if last.value < 1 else "shows"
        if 1 <= last.value < last.in_data / 4:
            claim = "understates"
        return f"{claim} the outlier: a strength of {truth} in the data is {after} in the layout"
    worst = max((case for case in cases if pd.notna(case.value)), key=lambda case: case.value)
    claim = "keeps its picture" if worst.value < _STABLE else "changes its picture somewhat"
    if worst.value >= _UNSTABLE:
        claim = "draws a different picture"
    where = f", at most ({worst.case})" if len(cases) > 2 else ""
    return f"{claim}: the disparity is {probe_number(worst.value)}{where}"
