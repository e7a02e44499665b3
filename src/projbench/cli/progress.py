"""Live progress on standard error: a bar in a terminal, and a line per trial anywhere."""

from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from projbench.report.formats import number_text, size_text
from projbench.results.record import TrialRecord
from projbench.scheduling.observer import Observer
from projbench.suite.trials import Chain


class LiveProgress(Observer):
    def __init__(self) -> None:
        self._console = Console(
            stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True
        )
        self._bar = Progress(
            BarColumn(20),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
            refresh_per_second=2,  # drawing shares the cores with the trial being timed
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task("Reading data", total=None)
        self._reason = ""

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._console.is_terminal:
            self._bar.stop()

    def note(self, text: str) -> None:
        self._console.print(text)

    warn = note

    def planned(self, to_run: int, stored: int, skipped: int) -> None:
        self.note(f"Trials: {to_run} to run, {stored} already stored, {skipped} skipped")
        self._bar.update(self._task, description="Starting Ray", total=to_run)

    def waiting(self, reason: str) -> None:
        if reason and reason != self._reason:
            self.note(reason)
        self._reason = reason

    def started(self, chain: Chain, size: int, doing: str) -> None:
        what = f"{chain.variant.label} on {chain.dataset}, {size_text(size)} rows: {doing}"
        self._bar.update(self._task, description=what)

    def finished(self, record: TrialRecord) -> None:
        ok = record.total_s is not None
        outcome = (
            f"{number_text(record.total_s or 0)} s" if ok else f"{record.status}: {record.message}"
        )
        where = f"{record.dataset}, {size_text(record.n_samples)} rows, repeat {record.repeat}"
        self.note(f"  {record.variant} on {where}: {outcome}")
        self._bar.advance(self._task)

    def scoring(self, layouts: int) -> None:
        self._bar.update(self._task, description="Scoring", total=layouts, completed=0)

    def scored(self, layouts: int) -> None:
        self._bar.advance(self._task, layouts)
