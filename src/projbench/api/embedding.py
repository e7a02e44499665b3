"""``projbench embed``: every row laid out by one method, in input order."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
from threadpoolctl import threadpool_limits

from projbench.data.arrays import DISTANCES, Ranges, check_block, dense, row_blocks
from projbench.data.catalogue import DATASET_NAMES, PUBLIC
from projbench.data.dataset import Dataset
from projbench.data.files import column_order
from projbench.data.formats.table import Table, listed
from projbench.data.labels import class_numbers
from projbench.data.limits import require_memory
from projbench.data.split import Rows, Split
from projbench.data.validation import needs_float64
from projbench.errors import InputError, unknown_name
from projbench.methods.base import Context
from projbench.methods.outputs import checked_layout, generators_kept, on_host
from projbench.methods.saved_model import Model
from projbench.methods.variant import Spec, Variant
from projbench.overwriting import refuse_overwriting
from projbench.results.layout_files import layout_outputs, write_layout
from projbench.results.store import atomic_write
from projbench.runner.monitor import monitored
from projbench.runner.protocol import Fitted, Job, Load, Projected, Ready, TrialError
from projbench.runner.resources import Grant, local_node, usable_cores
from projbench.runner.trial import run_trials
from projbench.scheduling.variants import resolve
from projbench.suite.schema import parse_size
from projbench.suite.sources import open_source

_STREAMED_VALUES = 2**23


@generators_kept()
def embed(
    data: Any,
    method: str | None = None,
    *,
    out: str | Path | None = None,
    label: Any = None,
    id: str | None = None,
    distance: str | None = None,
    train_size: int | str = 10_000,
    seed: int = 0,
    device: str = "auto",
    threads: int | None = None,
    save_model: str | Path | None = None,
    model: str | Path | None = None,
    trust_model: bool = False,
    note: Callable[[str], None] = lambda _: None,
) -> np.ndarray:
    """Lay out every row with one method, or with a saved model.

    Parameters
    ----------
    data : array, data frame, str or Path
        The rows: in memory, a file, or a folder or pattern of shards.
    method : str, optional
        A spec, as for ``run``. Give either this or ``model``.
    out : str or Path, optional
        Also write the layout to this .npy, .csv, .tsv or .parquet file.
    label : array, str or Path, optional
        Classes for a supervised method, or the column or file that holds them.
    id : str, optional
        A column to carry along into ``out``.
    distance : {"euclidean", "cosine"}, optional
        By default the model's, or Euclidean.
    train_size : int or str, default 10000
        A trained method learns from so many random rows, and then streams through all of them.
    seed : int, default 0
        For the method, and the choice of training rows.
    device : {"auto", "cpu", "cuda"}, default "auto"
        Where to compute.
    threads : int, optional
        By default, all cores.
    save_model, model : str or Path, optional
        The file to keep the trained model in, or to take one from.
    trust_model : bool, default False
        Load a model that is a pickle, which can run any code.
    note : callable, optional
        Is given a line of text at each stage.

    Returns
    -------
    numpy.ndarray of shape (rows, 2)
        The layout, in input order.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> embed(X, "pca").shape
    (1797, 2)
    """
    if (method is None) == (model is None):
        raise InputError("Give either --method, or a --model that --save-model wrote.")
    for name, value, valid in [
        ("distance", distance or "euclidean", DISTANCES),
        ("device", device, ("auto", "cpu", "cuda")),
    ]:
        if value not in valid:
            raise unknown_name(name, value, valid)
    if not 0 <= seed < 2**32 or (threads is not None and threads < 1):
        raise InputError("The seed must be from 0 to 2^32 - 1, and threads at least 1.")
    out, save_model, model = (p and Path(p).expanduser() for p in (out, save_model, model))
    variant = resolve(Spec.parse(str(method))) if method else None
    if save_model and not (variant and variant.mode == "trained"):
        raise InputError("Only a method in trained mode has a model to save.")
    if save_model and variant and variant.environment:
        raise InputError("A model from an environment of its own could not be loaded in this one.")
    outputs = [
        *(layout_outputs(Path(out)) if out else []),
        *([Path(save_model)] if save_model else []),
    ]
    saved = Model.load(Path(model), device, trust_model) if model else None
    needs_classes = variant and (variant.supervised or variant.method.stage == "clustering")
    built_in = isinstance(data, str | Path) and str(data) in DATASET_NAMES
    classes = None if needs_classes or built_in else "as_given"  # unused, so unchecked
    table = open_source(data, label, raw=bool(saved and saved.ranges), id=id, classes=classes)
    read = variant.method.files_read() if variant else [Path(str(model))]
    refuse_overwriting(outputs, [*table.sources, *read])
    source = _Source(table, str(data) if isinstance(data, str | Path) else "the data")
    note(f"{source.name}: {source.size:,} rows, {source.features:,} features ({table.note})")
    source.distance = distance or (saved.distance if saved else "euclidean")
    if saved:
        source.conform_to(saved)
    if variant:
        rows = min(parse_size(train_size), source.size)
        context = Context(rows, source.features, seed, threads or local_node().cpus, device)
        job = replace(_job(variant, source, context, note), export_model=bool(save_model))
        saved, layout = _run(job, source, threads)
    elif saved:
        with _held_to(threads):
            layout = _project(saved, source)
    if saved and save_model:
        with atomic_write(Path(save_model)) as file:
            saved.save(file)
    if out:
        write_layout(Path(out), layout, table.ids, table.id_name)
    return layout


class _Source:
    """Rows as a run would give them to a method, checked as they are read."""

    def __init__(self, table: Table, name: str) -> None:
        self.name, self.distance, self.table = name, "euclidean", table
        self.size, self.features = table.rows.shape
        self._order: list[int] | None = None
        self._ranges: Ranges | None = None
        self.step = max(1, _STREAMED_VALUES // self.features)
        first = table.rows[: min(self.step, 10_000)]
        self._wide = needs_float64(first, check_block(first, 0, table.rows, name, "euclidean"))

    @property
    def data(self) -> Dataset:
        cosine = self.distance == "cosine"
        return Dataset(self.name, "", self.features, cosine=cosine, needs_float64=self._wide)

    @cached_property
    def labels(self) -> np.ndarray | None:
        return None if self.table.labels is None else class_numbers(self.table.labels)

    def conform_to(self, model: Model) -> None:
        """From now on, rows come with the model's order of columns and its scaling."""
        if model.distance != self.distance:
            raise InputError(f"The model was trained under {model.distance} distance.")
        if model.features != self.features:
            raise InputError(
                f"The model takes {model.features} features, and {self.name} has {self.features}."
            )
        # A model of format 1 does not say whether it learnt from a built-in set.
        if self.table.ranges and not (model.format == 1 and self.name in PUBLIC):
            raise InputError(
                f"{self.name} is scaled by its own ranges, which the model knows nothing of. "
                "Give a file with the rows in the units that it was trained on."
            )
        wanted, given = model.columns, self.table.columns
        if wanted and given and wanted != given:
            if missing := sorted(set(wanted) - set(given)):
                raise InputError(f"{self.name} lacks the model's columns {listed(missing)}.")
            if (order := column_order(wanted, given)) is None:
                raise InputError(
                    f"{self.name} has columns of one name, in another order than the model's."
                )
            self._order = order
        self._ranges, self._wide = model.ranges, self._wide and not model.ranges

    def blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        for start, rows in row_blocks(self.table.rows, self.step):
            check_block(
                rows,
                start,
                self.table.rows,
                self.name,
                "euclidean" if self._ranges else self.distance,
            )
            if self._order:
                rows = rows[:, self._order]
            if self._ranges:
                rows = self._ranges.scaled(dense(rows))
                check_block(rows, start, None, self.name, self.distance)
            yield slice(start, start + self.step), self.data.prepared(rows)

    def some(self, numbers: np.ndarray) -> np.ndarray:
        rows = self.table.rows[numbers]
        try:
            check_block(rows, 0, None, self.name, self.distance)
        except InputError:
            for _ in self.blocks():  # to say where the fault stands in the data, not in the sample
                pass
            raise
        return self.data.prepared(rows)


def _job(variant: Variant, source: _Source, context: Context, note: Callable[[str], None]) -> Job:
    trained, labels = variant.mode == "trained", source.labels
    if labels is not None:
        classes, partly = int(labels.max()) + 1, bool(labels.min() < 0)
        context = replace(context, classes=classes, partly_labelled=partly)
    gpus = context.device != "cpu" and local_node().gpus > 0
    device = variant.device_under(context.device, gpus)
    if device == "cuda" and not gpus:
        raise InputError(f"{variant.name} was to run on a GPU, and there is none that it may use.")
    rows = context.rows if trained else source.size
    context = replace(context, rows=rows, device=device)
    missing = None if variant.environment else variant.method.unavailable()
    if reason := missing or variant.skip_reason(context):
        raise InputError(f"{variant.label} cannot run: {reason}.")
    require_memory(
        rows * source.features * source.data.dtype.itemsize + variant.method.working_bytes(context),
        f"{variant.label} on {rows:,} rows",
        "Lower --train-size" if trained else "Choose a trained method such as nnp, which streams",
    )
    note(f"{variant.label} on {device}: {'training on' if trained else 'laying out'} {rows:,} rows")
    step = source.step if trained else source.size
    blocks = (Load(start, min(source.size, start + step)) for start in range(0, source.size, step))
    return Job(variant, context, tuple((block,) for block in blocks), timed=False)


def _run(job: Job, source: _Source, threads: int | None) -> tuple[Model | None, np.ndarray]:
    """The model, if the job exports it, and the layout."""
    variant, blocks = job.variant, source.blocks()
    models: list[Model] = []
    layouts: list[np.ndarray] = []

    def rows(load: Load) -> Rows:
        count, numbers = load.stop - load.start, np.arange(load.start, load.stop)
        values = (block for _, block in islice(blocks, -(-count // source.step)))
        if load.training:
            whole = replace(source.data, rows=source.table.rows)
            numbers = Split(job.context.seed, 0).training_numbers(whole, count)
            values = (source.some(numbers) for _ in range(1))
        labels = (
            source.labels[numbers] if variant.supervised and source.labels is not None else None
        )
        pairs = ((block, None if place else labels) for place, block in enumerate(values))
        return Rows((count, source.features), source.data.dtype, pairs)

    def handle(event: Any) -> Any:
        match event:
            case Ready() if not variant.environment:
                stack.enter_context(_held_to(threads))
            case Load() if not variant.environment:
                return rows(event).collect()
            case Fitted(model=bytes(model)):
                about = source.distance, source.features, source.table.columns, source.table.ranges
                models.append(Model(cloudpickle.loads(model)[0], variant.spec, *about))
            case Projected(layout=layout):
                layouts.append(layout)

    try:
        with ExitStack() as stack:
            if variant.environment:
                gpus = os.environ.get("CUDA_VISIBLE_DEVICES", "0") * (job.context.device == "cuda")
                grant = Grant(job.context.threads, usable_cores(), gpus)
                for event in monitored(run_trials, job, grant, rows, variant.environment):
                    handle(event)
            else:
                run_trials(job, handle)
    except TrialError as error:
        raise InputError(f"{variant.label} cannot run: {error.message}.") from error
    dtype = source.data.dtype if variant.mode == "trained" else None
    return next(iter(models), None), np.concatenate(layouts, dtype=dtype)


@contextmanager
def _held_to(threads: int | None) -> Iterator[None]:
    """Reaches only the libraries that are loaded, so the estimator must exist already."""
    with ExitStack() as stack:
        if threads:
            stack.enter_context(threadpool_limits(threads))
            for library in filter(None, map(sys.modules.get, ["torch", "numba"])):
                stack.callback(library.set_num_threads, before := library.get_num_threads())
                library.set_num_threads(min(threads, before))
        yield


def _project(model: Model, source: _Source) -> np.ndarray:
    layout = np.empty((source.size, 2), source.data.dtype)
    for place, rows in source.blocks():
        own = np.require(rows, requirements=["O", "W"])  # a method may write to its input
        layout[place] = checked_layout(on_host(model.estimator.transform(own)), len(rows))
    return layout
