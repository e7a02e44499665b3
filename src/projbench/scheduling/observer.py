"""What a run tells whoever is watching. This base class only passes warnings on."""

import warnings

from projbench.results.record import TrialRecord
from projbench.suite.trials import Chain


class Observer:
    def note(self, text: str) -> None:
        """Something that the user should know, such as how a file was read."""

    def warn(self, text: str) -> None:
        """Something that must not go unseen, such as a GPU that is not used."""
        warnings.warn(text, stacklevel=2)

    def planned(self, to_run: int, stored: int, skipped: int) -> None: ...

    def waiting(self, reason: str) -> None:
        """Called now and then; the reason is empty when nothing waits for a node."""

    def started(self, chain: Chain, size: int, doing: str) -> None: ...

    def finished(self, record: TrialRecord) -> None: ...

    def scoring(self, layouts: int) -> None: ...

    def scored(self, layouts: int) -> None: ...
