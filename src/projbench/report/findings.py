"""The verdicts, as sentences and tables."""

from itertools import groupby
from typing import Any, NamedTuple

import pandas as pd

from projbench.analysis.verdicts import LEAST_REPEATS, Loss, leaders, losses, payoffs
from projbench.metrics.catalogue import describe_metric
from projbench.report.formats import number_text, rough_size_text, score_text, size_text
from projbench.report.tables import Table

_MIXED = " This sets a CPU against a GPU."
_MOST_SENTENCES = 8


class Findings(NamedTuple):
    dataset: str
    sentences: list[str]
    tables: list[Table]


def find(trials: pd.DataFrame, metrics: list[str]) -> Findings:
    """``trials`` are one data set's."""
    ranked, crossings = leaders(trials, metrics).sort_values("n_samples"), payoffs(trials)
    sentences, tables = [], []
    for measure in ["total_s", *metrics]:
        if cells := list(ranked[ranked["measure"] == measure].itertuples()):
            sentences.append(_leader_sentence(measure, cells))
            if measure == "total_s":
                last, rivals = cells[-1], list(trials["curve"].unique())
                lost = losses(trials, last.leader, rivals, metrics, last.n_samples)
                sentences[-1] += _loss_text(last.leader, lost)
    if len(ranked):
        tables.append(_leader_table(ranked))
    if len(crossings):
        crossings["text"] = [_payoff_text(row, trials, metrics) for row in crossings.itertuples()]
        sentences += _payoff_sentences(crossings, trials)
        rows = crossings[["trained", "direct", "text"]].to_numpy().tolist()
        tables.append(
            Table("payoff", ["Trained method", "Against", "Does its setup pay off?"], rows)
        )
    if not sentences:
        last = trials[trials["n_samples"] == trials["n_samples"].max()]
        last = last[last["curve"] == last.groupby("curve")["total_s"].median().idxmin()]
        sentences.append(
            f"{last['curve'].iloc[0]} laid out {size_text(last['n_samples'].iloc[0])} rows in "
            f"{number_text(last['total_s'].median())} s. No other method ran at the same size."
        )
    return Findings(str(trials["dataset"].iloc[0]), sentences, tables)


def _question(measure: str) -> str:
    return "Fastest" if measure == "total_s" else f"Best {describe_metric(measure).title.lower()}"


def _figures(cell: Any) -> str:
    def text(value: float) -> str:
        return f"{number_text(value)} s" if cell.measure == "total_s" else score_text(value)

    rival = f", {cell.rival} {text(cell.rival_value)}" if cell.rival else ""
    return f"{cell.leader} {text(cell.value)}{rival}"


def _outcome(cell: Any) -> str:
    if not cell.rival:
        return f"only {cell.leader} finished"
    if cell.decided:
        return cell.leader
    if cell.repeats < LEAST_REPEATS:
        return "too few repeats to say"
    return "a tie" if cell.tied else "too close to call"


def _loss_text(curve: str, lost: list[Loss]) -> str:
    parts = [
        f"{describe_metric(loss.metric).title.lower()} {score_text(loss.value)} against "
        f"{score_text(loss.rival_value)} for {loss.rival} at {size_text(loss.size)} rows"
        for loss in lost
    ]
    return f" But the layout of {curve} is worse: {'; '.join(parts)}." * bool(lost)


def _leader_sentence(measure: str, cells: list[Any]) -> str:
    stretches = []
    for outcome, same in groupby(cells, _outcome):
        first, *rest = (size_text(cell.n_samples) for cell in same)
        stretches.append(
            f"{outcome} {f'from {first} to {rest[-1]}' if rest else f'at {first}'} rows"
        )
    if all(cell.rival and cell.repeats < LEAST_REPEATS for cell in cells):
        stretches = [_outcome(cells[0])]
    last = f"At {size_text(cells[-1].n_samples)}: {_figures(cells[-1])}."
    mixed = _MIXED * any(cell.mixed_devices and measure == "total_s" for cell in cells)
    return f"{_question(measure)}: {'; '.join(stretches)}. {last}{mixed}"


def _leader_table(ranked: pd.DataFrame) -> Table:
    rows = [
        [
            _question(cell.measure),
            f"{cell.n_samples:,}",
            _outcome(cell) + " (CPU against GPU)" * cell.mixed_devices,
            _figures(cell),
        ]
        for _, cells in ranked.sort_index().groupby("measure", sort=False)
        for cell in cells.sort_values("n_samples").itertuples()
    ]
    return Table("verdicts", ["Question", "Rows", "Verdict", "Medians"], rows, [1])


def _payoff_sentences(crossings: pd.DataFrame, trials: pd.DataFrame) -> list[str]:
    """Against the strongest direct method: the fastest of those that went furthest."""
    direct = trials[trials["curve"].isin(crossings["direct"])]
    furthest = direct[direct["n_samples"] == direct["n_samples"].max()]
    strongest = furthest.groupby("curve")["total_s"].median().idxmin()
    return [
        f"Setup of {row.trained}, against {row.direct}: {row.text}"
        for row in crossings[crossings["direct"] == strongest].head(_MOST_SENTENCES).itertuples()
    ]


def _payoff_text(row: Any, trials: pd.DataFrame, metrics: list[str]) -> str:
    largest = size_text(row.largest)
    if pd.isna(row.crossing):
        medians = f"its median time is still the higher at {largest} rows"
    elif row.crossing:
        medians = f"the median times cross at about {rough_size_text(row.crossing)} rows"
    else:
        medians = "its median time is the lower at every size"
    if pd.notna(row.sure_from):
        text = f"it pays off from {size_text(row.sure_from)} rows; {medians}"
    elif row.sure_slower:
        text = f"it has not paid off by {largest} rows"
    else:
        why = "too few repeats to say" if row.repeats < LEAST_REPEATS else "too close to call"
        text = f"{why}; {medians}"
    faster = pd.notna(row.crossing)
    lost = losses(trials, row.trained, [row.direct], metrics, row.largest) if faster else []
    return f"{text}.{_MIXED * row.mixed_devices}{_loss_text(row.trained, lost)}"
