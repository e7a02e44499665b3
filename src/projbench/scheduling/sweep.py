"""A run's work on Ray: first every chain of trials, then the scoring of their layouts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import batched
from typing import Any

import ray

from projbench.data.dataset import Dataset
from projbench.results.record import ScoreRecord
from projbench.results.store import Store, log_name
from projbench.runner.chain import ChainTask, Finished
from projbench.runner.protocol import Imported, Phase, Prepared, TrialError
from projbench.runner.scoring import Group
from projbench.scheduling import tasks
from projbench.scheduling.capacity import Capacity, default_threads
from projbench.scheduling.cluster import Request, live_nodes
from projbench.scheduling.dispatcher import Dispatcher, Work
from projbench.scheduling.observer import Observer
from projbench.scheduling.ordering import interleaved, versions_of_one
from projbench.scheduling.planning import after_limit
from projbench.scheduling.staleness import scoring_id, scoring_options, without_outputs
from projbench.suite.schema import Suite
from projbench.suite.trials import ScoredRows

_BATCH_ROWS = 8_000_000  # of layouts in one scoring task, and in one pass
_BATCH_GROUPS = 50
_GROUP_LAYOUTS = 32
_LEAST_GROUP = 4  # a pass over very many rows costs far more than a few layouts of them

type Unscored = dict[ScoredRows, list[str]]  # the keys of the trials whose layouts await scores


class Sweep:
    def __init__(
        self,
        suite: Suite,
        datasets: dict[str, Dataset],
        capacity: Capacity,
        store: Store,
        observer: Observer,
    ) -> None:
        self.suite, self.datasets, self.store, self.observer = suite, datasets, store, observer
        self.threads, self.scoring = capacity.threads, scoring_id(suite)
        self._parallel = not capacity.machine or capacity.machine.cpus >= 2 * self.threads
        self.scorer = self.scoring  # a process that served another may hold an older metric
        self.unscored: Unscored = defaultdict(list)
        self.running: dict[str, set[_ChainWork]] = defaultdict(set)  # by node
        self.dispatcher = Dispatcher(capacity, suite.queue_timeout, observer.waiting)
        # Put once, so that a data set crosses to each node once.
        self.data_refs = {name: ray.put(data) for name, data in datasets.items()}

    def measure(self, chains: Iterable[ChainTask]) -> None:
        sharers: dict[str, _ChainWork] = {}
        versions: dict[object, _ChainWork] = {}
        for task in interleaved(chains, self._parallel):
            if task.chain.variant.target == "tsne" and not task.chain.variant.environment:
                self.scorer = task.code  # its process has loaded what scoring needs
            work, key = _ChainWork(self, task), task.chain.shared_key
            if key and sharers.setdefault(key, work) is not work:
                sharers[key].sharers.append(work)
            elif previous := versions.get(versions_of_one(task)):
                previous.successor = work
            else:
                self.dispatcher.add(work)
            versions[versions_of_one(task)] = work
        del sharers, versions
        self.dispatcher.run()

    def score(self, cuda: bool) -> None:
        """After the timing, so that all layouts of the same rows are there to share one pass."""
        self.observer.scoring(sum(map(len, self.unscored.values())))
        threads = self.threads
        if self.suite.workers:  # they split the cores among them, which scoring need not do
            whole_share = default_threads(live_nodes())
            threads = max(threads, min(threads * max(self.suite.workers), whole_share))
        for batch in self._batches():
            self.dispatcher.add(_ScoreWork(self, batch, tasks.Claim(threads, cuda)))
        self.dispatcher.run()

    def _batches(self) -> Iterator[list[tuple[ScoredRows, tuple[str, ...]]]]:
        batch: list[tuple[ScoredRows, tuple[str, ...]]] = []
        for rows in sorted(self.unscored, key=lambda rows: rows.dataset):
            step = min(_GROUP_LAYOUTS, max(_LEAST_GROUP, _BATCH_ROWS // rows.ranked))
            for keys in batched(self.unscored[rows], step):
                held = sum(rows.ranked * len(keys) for rows, keys in batch)
                full = len(batch) == _BATCH_GROUPS or held > _BATCH_ROWS
                if batch and (full or batch[0][0].dataset != rows.dataset):
                    yield batch
                    batch = []
                batch.append((rows, keys))
        yield from filter(None, [batch])


class _ChainWork(Work):
    def __init__(self, sweep: Sweep, task: ChainTask) -> None:
        self._sweep, self.task, chain = sweep, task, task.chain  # it shrinks as trials are stored
        self._data, self._cuda = sweep.datasets[chain.dataset], chain.device == "cuda"
        self.request = Request.of(sweep.suite, sweep.threads, self._cuda, chain.workers or 1)
        self.memory = chain.bytes_needed(task.sizes[-1], self._data.dtype.itemsize)
        self.sharded, self._imports, self._placed, self._concurrent = bool(chain.workers), "", "", 0
        self.sharers: list[_ChainWork] = []  # they wait for its teacher's layout or clustering
        self.successor: _ChainWork | None = None  # another version, which follows it on its node

    @property
    def left(self) -> int:
        return len(self.task.sizes)

    def submit(self, options: dict[str, Any]) -> Any:
        sweep, data = self._sweep, self._sweep.data_refs[self.task.chain.dataset]
        limit = (sweep.suite.memory_limit_gb or float("inf")) * 1e9
        claim = tasks.Claim(sweep.threads, self._cuda, limit)
        if self.sharded:
            leader = tasks.measure_sharded.options(
                scheduling_strategy=options["scheduling_strategy"]
            )
            return leader.remote(claim, [data], self.task, options)
        return tasks.measure_chain.options(**options).remote(claim, data, self.task)

    def on_event(self, event: Any) -> None:
        sweep = self._sweep
        match event:
            case tasks.Placed(node):
                self._placed = node
                (together := sweep.running[node]).add(self)
                for work in together:
                    work._concurrent = max(work._concurrent, len(together) - 1)
            case Phase(doing):
                sweep.observer.started(self.task.chain, self.task.sizes[0], doing)
            case Imported(hashes):
                self._imports = sweep.store.put_imports(hashes)
            case Prepared():
                self.task = replace(self.task, prepared=event)
                self._release_sharers()
            case TrialError():
                record = self.task.record(self._data, self.task.sizes[0], *event.args[:2])
                self.on_event(Finished(record, log=event.log))
            case Finished(record, _, log, in_setup):
                if log and record.message and record.status != "skipped":
                    record.message += f" (see {log_name(record.key)})"
                self._store(event)
                rest = (record.status, record.message) if in_setup else None
                if record.status in ("timeout", "out_of_memory"):
                    rest = "skipped", after_limit(record.n_samples, record.status)
                while rest and self.left:
                    self._store(Finished(self.task.record(self._data, self.task.sizes[0], *rest)))

    def on_end(self) -> None:
        self._sweep.running[self._placed].discard(self)

    def _store(self, event: Finished) -> None:
        sweep, record = self._sweep, event.record
        record.node, record.given_files = (
            self._placed,
            without_outputs(self.task.given_files or {}),
        )
        if record.status == "ok":
            record.imports, record.concurrent_trials = self._imports, self._concurrent
            sweep.unscored[self.task.chain.scored_rows(record.n_samples)].append(record.key)
        sweep.store.forget_scores(record.key, sweep.scoring)
        sweep.store.put_log(record.key, event.log)
        sweep.store.put_trial(record, event.arrays)
        self.task, self.losses = replace(self.task, sizes=self.task.sizes[1:]), 0
        sweep.observer.finished(record)
        if record.mode == "direct":  # a trained method's next trial shares this one's setup
            self._concurrent = len(sweep.running[self._placed] - {self})
        if not self.left:
            self._release_sharers()
            if self.successor:
                self.successor.node = self._placed
                sweep.dispatcher.add(self.successor, first=True)

    def _release_sharers(self) -> None:
        while self.sharers:
            sharer = self.sharers.pop()
            sharer.task = replace(sharer.task, prepared=self.task.prepared)
            self._sweep.dispatcher.add(sharer, first=True)


class _ScoreWork(Work):
    def __init__(
        self, sweep: Sweep, groups: list[tuple[ScoredRows, tuple[str, ...]]], claim: tasks.Claim
    ) -> None:
        self._sweep, self._groups, self._claim = sweep, groups, claim
        self.request = Request.of(sweep.suite, claim.threads, claim.cuda)

    @property
    def left(self) -> int:
        return len(self._groups)

    def submit(self, options: dict[str, Any]) -> Any:
        sweep, groups = self._sweep, []
        for (_, split, ranked, scored), keys in self._groups:
            stored = {key: sweep.store.layout(key) for key in keys}
            layouts = {key: arrays["layout"][:ranked] for key, arrays in stored.items()}
            labels = stored[keys[0]].get("labels")
            labels = None if labels is None else labels[:ranked]
            groups.append(Group(layouts, labels, split, ranked, scored))
        data = sweep.data_refs[self._groups[0][0].dataset]
        task = tasks.score_batch.options(**options)
        return task.remote(self._claim, data, groups, scoring_options(sweep.suite), sweep.scorer)

    def on_event(self, event: dict[str, ScoreRecord] | TrialError) -> None:
        (_, keys), self.losses = self._groups.pop(0), 0
        if isinstance(event, TrialError):
            failure = ScoreRecord(message=f"not scored: {event.message}", failed=True)
            event = dict.fromkeys(keys, failure)
        for key, record in event.items():
            self._sweep.store.put_scores(key, self._sweep.scoring, record)
        self._sweep.observer.scored(len(event))
