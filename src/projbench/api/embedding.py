"""``projbench embed``: every row laid out by one method, in input order."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from projbench.data.arrays import DISTANCES, check_block, row_blocks
from projbench.data.dataset import Dataset
from projbench.data.files import find_files
from projbench.data.formats.table import Table, listed
from projbench.data.limits import require_memory
from projbench.data.split import Split
from projbench.data.vetting import needs_float64
from projbench.errors import InputError, unknown_name
from projbench.execution.hardware import local_node
from projbench.methods.base import Context
from projbench.methods.outputs import checked_layout, on_host, seed_globally
from projbench.methods.saved_model import Model
from projbench.methods.variant import Variant
from projbench.results.layout_files import check_layout_path, write_layout
from projbench.results.store import atomic_write
from projbench.suite.schema import parse_size
from projbench.suite.sources import open_source, parse_source, split_source

_STREAMED_VALUES = 2**23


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
    """Lay out a file, shards, an array or a data frame with ``method``, or with a saved ``model``.

    A trained method learns from ``train_size`` random rows, and then streams through all of them.
    Returns the layout, and writes it to ``out`` (.npy, .csv, .tsv or .parquet) if that is given.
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
    variant = Variant.of(method).inspected() if method else None
    if save_model and not (variant and variant.mode == "trained"):
        raise InputError("Only a method in trained mode has a model to save.")
    _check_outputs(out, save_model, [data, label, model])  # type: ignore[arg-type]
    scaled = isinstance(data, str) and parse_source(data)[1].get("scale") == "minmax"
    if scaled and (model or save_model):
        raise InputError("scale=minmax differs from file to file, so no saved model can use it.")
    saved = Model.load(Path(model), device, trust_model) if model else None
    table = open_source(data, label, id=id)
    source = _Source(table, str(data) if isinstance(data, str | Path) else "the data")
    note(f"{source.name}: {source.size:,} rows, {source.features:,} features ({table.note})")
    source.distance = distance or (saved.distance if saved else "euclidean")
    if variant:
        rows = min(parse_size(train_size), source.size)
        context = Context(rows, source.features, seed, threads or local_node().cpus, device)
        saved, layout = _fit(variant, source, context, threads, note)
    if saved:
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
        self.columns: tuple[str, ...] = getattr(table.rows, "columns", ())
        self.step = max(1, _STREAMED_VALUES // self.features)
        first = table.rows[: min(self.step, 10_000)]
        self._wide = needs_float64(first, check_block(first, 0, table.rows, name, "euclidean"))

    @property
    def data(self) -> Dataset:
        cosine = self.distance == "cosine"
        return Dataset(self.name, "", self.features, cosine=cosine, needs_float64=self._wide)

    def blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        for start, rows in row_blocks(self.table.rows, self.step):
            check_block(rows, start, self.table.rows, self.name, self.distance)
            # A copy, since a method may write to its input.
            own = np.require(self.data.prepared(rows), requirements=["O", "W"])
            yield slice(start, start + self.step), own

    def some(self, numbers: np.ndarray) -> np.ndarray:
        rows = self.table.rows[numbers]
        try:
            check_block(rows, 0, None, self.name, self.distance)
        except InputError:
            for _ in self.blocks():  # to say where the fault stands in the data, not in the sample
                pass
            raise
        return self.data.prepared(rows)


def _fit(
    variant: Variant,
    source: _Source,
    context: Context,
    threads: int | None,
    note: Callable[[str], None],
) -> tuple[Model | None, Any]:
    """A trained method's model, or a direct one's layout."""
    trained, labels, classes = variant.mode == "trained", source.table.labels, None
    if labels is not None:
        distinct, labels = np.unique(labels, return_inverse=True)
        classes = len(distinct)
    gpus = context.device != "cpu" and local_node().gpus > 0
    device = variant.device_under(context.device, gpus)
    if device == "cuda" and not gpus:
        raise InputError(f"{variant.name} was to run on a GPU, and there is none that it may use.")
    rows = context.rows if trained else source.size
    context = replace(context, rows=rows, device=device, classes=classes)
    if reason := variant.method.unavailable() or variant.skip_reason(context):
        raise InputError(f"{variant.label} cannot run: {reason}.")
    require_memory(
        rows * source.features * source.data.dtype.itemsize + variant.method.working_bytes(context),
        f"{variant.label} on {rows:,} rows",
        "Lower --train-size" if trained else "Choose a trained method such as nnp, which streams",
    )
    note(f"{variant.label} on {device}: {'training on' if trained else 'laying out'} {rows:,} rows")
    if trained:
        numbers = Split(context.seed, 0).training_numbers(
            replace(source.data, rows=source.table.rows), rows
        )
        values = source.some(numbers)
    else:
        numbers, values = np.arange(rows), np.empty((rows, source.features), source.data.dtype)
        for place, block in source.blocks():
            values[place] = block
    given = [labels[numbers]] if variant.supervised and labels is not None else []
    seed_globally(context.seed)
    estimator = variant.method.build(context)
    with _held_to(threads):
        if not trained:
            return None, checked_layout(on_host(estimator.fit_transform(values, *given)), rows)
        estimator.fit(values, *given)
    return Model(estimator, variant.spec, source.distance, source.features, source.columns), None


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
    if model.distance != source.distance:
        raise InputError(f"The model was trained under {model.distance} distance.")
    if model.features != source.features:
        raise InputError(
            f"The model takes {model.features} features, and {source.name} has {source.features}."
        )
    order = None
    if model.columns and source.columns and model.columns != source.columns:
        places = {name: place for place, name in enumerate(source.columns)}
        if missing := [name for name in model.columns if name not in places]:
            raise InputError(f"{source.name} lacks the model's columns {listed(missing)}.")
        order = [places[name] for name in model.columns]
    layout = np.empty((source.size, 2), source.data.dtype)
    for place, rows in source.blocks():
        found = model.estimator.transform(rows if order is None else rows[:, order])
        layout[place] = checked_layout(on_host(found), len(rows))
    return layout


def _check_outputs(out: Path | None, save_model: Path | None, inputs: list[Any]) -> None:
    """Before the work, so that none of it is lost to a slip."""
    if out:
        check_layout_path(out)
    named = [split_source(str(source))[0] for source in inputs if isinstance(source, str | Path)]
    read = {file.resolve() for source in named for file in find_files(source)}
    for path in filter(None, [out, save_model]):
        if path.resolve() in read:
            raise InputError(f"Writing {path} would overwrite a file in use. Choose another name.")
        read.add(path.resolve())
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
            raise InputError(f"Cannot write to {path}.")
