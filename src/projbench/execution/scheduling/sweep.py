"""A run's work on Ray: first every chain of trials, then the scoring of their layouts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import batched
from typing import Any

import ray

from projbench.data.dataset import Dataset
from projbench.execution.chain import Finished, Job, Shared, Started, after_limit
from projbench.execution.hardware import default_threads
from projbench.execution.observer import Observer
from projbench.execution.scheduling import tasks
from projbench.execution.scheduling.cluster import live_nodes, possible_nodes
from projbench.execution.scheduling.dispatcher import Dispatcher, Request
from projbench.execution.score_batch import Group, Scored, scoring_id, scoring_options
from projbench.execution.staleness import without_outputs
from projbench.results.record import ScoreRecord, Status
from projbench.results.store import Store
from projbench.suite.schema import Suite
from projbench.suite.trials import ScoredRows

_RETRIES = 2
_LONG_SECONDS = 10  # by the estimate; starting a process costs little beside that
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
        threads: int,
        store: Store,
        observer: Observer,
        unscored: Unscored,
    ) -> None:
        self.suite, self.datasets, self.store, self.observer = suite, datasets, store, observer
        self.scoring, self.unscored = scoring_id(suite), defaultdict(list, unscored)
        self.dispatcher = Dispatcher(suite.queue_timeout, observer.waiting)
        self.threads = threads
        # Put once, so that a data set crosses to each node once.
        self.data_refs = {name: ray.put(data) for name, data in datasets.items()}

    def measure(self, jobs: Iterable[Job]) -> None:
        leaders: dict[str, _ChainWork] = {}
        request = self.request(self.threads, cuda=False)
        parallel = request.room_among(live_nodes() + possible_nodes()) > 1
        for job in _in_order(jobs, parallel):
            work, key = _ChainWork(self, job), job.chain.shared_key
            if key and leaders.setdefault(key, work) is not work:
                leaders[key].followers.append(work)
            else:
                self.dispatcher.add(work)
        del leaders
        self.dispatcher.run()

    def score(self, cuda: bool) -> None:
        """After the timing, so that all layouts of the same rows are there to share one pass."""
        self.observer.scoring(sum(map(len, self.unscored.values())))
        threads = self.threads
        if self.suite.workers:  # they split the cores among them, which scoring need not do
            whole_share = default_threads(live_nodes() + possible_nodes())
            threads = max(threads, min(threads * max(self.suite.workers), whole_share))
        for batch in self._batches(threads, cuda):
            self.dispatcher.add(batch)
        self.dispatcher.run()

    def claim(self, threads: int, cuda: bool) -> tasks.Claim:
        limit = self.suite.memory_limit_gb
        return tasks.Claim(threads, cuda, limit and limit * 1e9)

    def request(self, threads: int, cuda: bool, workers: int = 1) -> Request:
        request: dict[str, float] = {"CPU": threads, **self.suite.resources}
        if cuda:
            request["GPU"] = 1
            if self.suite.accelerator:
                request[f"accelerator_type:{self.suite.accelerator}"] = 0.001
        return Request(tuple(request.items()), workers)

    def _batches(self, threads: int, cuda: bool) -> Iterator["_ScoreWork"]:
        by_dataset: dict[str, list[tuple[ScoredRows, list[str]]]] = defaultdict(list)
        for rows, keys in self.unscored.items():
            step = min(_GROUP_LAYOUTS, max(_LEAST_GROUP, _BATCH_ROWS // rows.ranked))
            by_dataset[rows.dataset] += [(rows, list(some)) for some in batched(keys, step)]
        for name, groups in by_dataset.items():
            batch = _ScoreWork(self, name, threads, cuda)
            for group in groups:
                held = sum(rows.ranked * len(keys) for rows, keys in batch.groups)
                if len(batch.groups) == _BATCH_GROUPS or held > _BATCH_ROWS:
                    yield batch
                    batch = _ScoreWork(self, name, threads, cuda)
                batch.groups.append(group)
            yield batch


def _in_order(jobs: Iterable[Job], parallel: bool) -> list[Job]:
    """The longest first, so that none is left running alone at the end.

    Short ones, and all if only one can run at a time, go by method, so that processes are reused.
    """

    def seconds(job: Job) -> float:
        rate = job.chain.variant.method.seconds_per_row
        work = rate * sum(job.sizes) + 1e-3 * (job.chain.train_size or 0)
        return work * (job.chain.features / 784) ** 0.25

    long, by_method = [], defaultdict(list)
    for job in sorted(jobs, key=seconds, reverse=True):
        if parallel and seconds(job) > _LONG_SECONDS:
            long.append(job)
        else:
            by_method[job.chain.variant.target, job.chain.device].append(job)
    return long + [job for same in by_method.values() for job in same]


@dataclass
class _ChainWork:
    sweep: Sweep
    job: Job  # shrinks as its trials are stored
    followers: list["_ChainWork"] = field(default_factory=list)  # they wait for its shared stage
    losses: int = 0

    @property
    def request(self) -> Request:
        sweep, chain = self.sweep, self.job.chain
        return sweep.request(sweep.threads, chain.device == "cuda", chain.workers or 1)

    def submit(self, options: dict[str, Any]) -> Any:
        sweep, chain = self.sweep, self.job.chain
        claim = sweep.claim(sweep.threads, chain.device == "cuda")
        data = sweep.data_refs[chain.dataset]
        if chain.workers:
            task = tasks.measure_sharded.options(**options)
            return task.remote(claim, data, self.job, options, [data])
        return tasks.measure_chain.options(**options).remote(claim, data, self.job)

    def on_event(self, event: Started | Shared | Finished) -> None:
        if isinstance(event, Started):
            self.sweep.observer.started(self.job.chain, *event)
        elif isinstance(event, Shared):
            self.job = replace(self.job, shared=event)
            self._release_followers()
        else:
            self._store(event)

    def on_lost(self, status: Status, message: str, retry: bool) -> bool:
        self.losses += 1
        if self.job.sizes and (not retry or self.losses > _RETRIES):
            size = self.job.sizes[0]
            self._end_next(status, f"{message}, {self.losses} times" if retry else message)
            while status == "out_of_memory" and self.job.sizes:
                self._end_next("skipped", after_limit(size, status))
        return bool(self.job.sizes)

    def give_up(self, message: str) -> None:
        while self.job.sizes:
            self._end_next("failed", message)

    def _end_next(self, status: Status, message: str) -> None:
        data = self.sweep.datasets[self.job.chain.dataset]
        self._store(Finished(self.job.record(data, self.job.sizes[0], status, message)))

    def _store(self, event: Finished) -> None:
        sweep, record = self.sweep, event.record
        sweep.store.forget_scores(record.key, sweep.scoring)
        record.given_files = without_outputs(self.job.given_files or {})
        record.imports = sweep.store.put_imports(event.imports) if event.imports else ""
        sweep.store.put_trial(record, event.arrays)
        if record.status == "ok":
            sweep.unscored[self.job.chain.scored_rows(record.n_samples)].append(record.key)
        self.job, self.losses = replace(self.job, sizes=self.job.sizes[1:]), 0
        sweep.observer.finished(record)
        if not self.job.sizes:
            self._release_followers()

    def _release_followers(self) -> None:
        for follower in reversed(self.followers):
            follower.job = replace(follower.job, shared=self.job.shared)
            self.sweep.dispatcher.add(follower, first=True)
        self.followers = []


@dataclass
class _ScoreWork:
    sweep: Sweep
    dataset: str
    threads: int
    cuda: bool
    groups: list[tuple[ScoredRows, list[str]]] = field(default_factory=list)
    losses: int = 0

    @property
    def request(self) -> Request:
        return self.sweep.request(self.threads, self.cuda)

    def submit(self, options: dict[str, Any]) -> Any:
        sweep = self.sweep
        groups = []
        for rows, keys in self.groups:
            stored = {key: sweep.store.layout(key) for key in keys}
            layouts = {key: arrays["layout"][: rows.ranked] for key, arrays in stored.items()}
            labels = stored[keys[0]].get("labels")
            groups.append(Group(rows, layouts, None if labels is None else labels[: rows.ranked]))
        # A method's memory limit is not the scorer's.
        claim = sweep.claim(self.threads, self.cuda)._replace(memory_limit=None)
        return tasks.score_batch.options(**options).remote(
            claim,
            sweep.data_refs[self.dataset],
            groups,
            scoring_options(sweep.suite),
            sweep.scoring,
        )

    def on_event(self, event: Scored) -> None:
        for key, record in event.records.items():
            self.sweep.store.put_scores(key, self.sweep.scoring, record)
        self.groups, self.losses = self.groups[1:], 0
        self.sweep.observer.scored(len(event.records))

    def on_lost(self, status: Status, message: str, retry: bool) -> bool:
        self.losses += 1
        if self.groups and (not retry or self.losses > _RETRIES):
            self._fail_next(message)
        return bool(self.groups)

    def give_up(self, message: str) -> None:
        while self.groups:
            self._fail_next(message)

    def _fail_next(self, message: str) -> None:
        record = ScoreRecord(message=f"not scored: {message}", failed=True)
        self.on_event(Scored(dict.fromkeys(self.groups[0][1], record)))
