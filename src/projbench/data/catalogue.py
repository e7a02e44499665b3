"""The built-in data sets, and the way from a name, a file or an array to a Dataset."""

from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from projbench.data import har, images, reuters
from projbench.data.arrays import Ranges, as_matrix, check_matrix, dense
from projbench.data.dataset import Dataset, fingerprint
from projbench.data.downloads import data_folder
from projbench.data.files import find_files, read_table, table_of
from projbench.data.formats.table import ReadOptions, Table
from projbench.data.labels import class_numbers
from projbench.data.limits import require_memory
from projbench.data.synthetic import Blobs, Manifolds
from projbench.data.validation import validate
from projbench.errors import InputError, unknown_name
from projbench.overwriting import files_named, texts_in
from projbench.plugins import load_plugin, registered

IN_MEMORY = "python:"  # begins the source of rows that a program handed over


class Entry(NamedTuple):
    summary: str
    load: Callable[[], tuple[Any, np.ndarray]]
    rescale: bool = True
    image_side: int | None = None


class Given(NamedTuple):
    rows: Any
    labels: Any = None


def _digits() -> tuple[np.ndarray, np.ndarray]:
    from sklearn.datasets import load_digits

    return load_digits(return_X_y=True)


PUBLIC = {
    "digits": Entry("1,797 x 64 digit images; ships with scikit-learn", _digits, image_side=8),
    "mnist": Entry("70,000 x 784 digit images", images.MNIST.load, image_side=28),
    "fashion-mnist": Entry(
        "70,000 x 784 clothing images", images.FASHION_MNIST.load, image_side=28
    ),
    "har": Entry("10,299 x 561 smartphone motion features", har.load),
    "reuters": Entry("8,432 x 5,000 TF-IDF of news stories", reuters.load, rescale=False),
}
GENERATORS: dict[str, Any] = {"blobs": Blobs, "manifolds": Manifolds}
DATASET_NAMES = (*PUBLIC, *GENERATORS)


def check_dataset(source: str, params: dict[str, Any]) -> None:
    """Refuse a wrong name or parameter without reading anything."""
    if source in DATASET_NAMES:
        known = [field.name for field in fields(GENERATORS[source])] if source in GENERATORS else []
        for name in params.keys() - known:
            raise unknown_name(f"{source} parameter", name, [*known, "name"])
        if source in GENERATORS:
            GENERATORS[source](**params)
    elif source.startswith(IN_MEMORY) or find_files(source):
        ReadOptions.of(params)
    elif Path(source).is_dir():
        raise InputError(f"The folder {source} has no file of a kind that projbench reads.")
    elif source not in registered("datasets"):
        if Path(source).suffix or len(Path(source).parts) > 1:
            raise InputError(f"There is no file {source}.")
        raise unknown_name("data set", source, [*DATASET_NAMES, *registered("datasets")])


def open_rows(
    source: str,
    params: dict[str, Any] | None = None,
    label: str | None = None,
    rescale: bool = False,
    given: Given | None = None,
    raw: bool = False,
) -> Table:
    """The rows of anything but a generator. A large file has not been read yet, nor checked.

    With ``raw`` they are never scaled. A file may be ``given`` labels that are in memory.
    """
    params = params or {}
    if source in GENERATORS:
        raise InputError(f"{source} is generated, and has no rows of its own. Use a file.")
    if source in PUBLIC:
        table = Table(*PUBLIC[source].load(), source, sources=(data_folder() / source,))
        rescale = PUBLIC[source].rescale
    elif given is not None and source.startswith(IN_MEMORY):
        options = ReadOptions.of(params | {"label": label})
        table = table_of(*given, options, source.removeprefix(IN_MEMORY))
    elif source.startswith(IN_MEMORY):
        raise InputError(f"{source} was handed over by a Python program. Run that again.")
    elif not find_files(source) and source in registered("datasets"):
        params = dict(params)
        classes = params.pop("classes") if params.get("classes") == "as_given" else None
        options = ReadOptions(label=label, classes=classes)
        table = table_of(_from_plugin(source, params), None, options, source)
        named = [file for text in texts_in(params) for file in files_named(text)]
        table = table._replace(sources=(*table.sources, *named))
    else:
        table = read_table(
            source, ReadOptions.of(params | {"label": label}), given and given.labels
        )
    if raw or not rescale:
        return table
    size, features = table.rows.shape
    require_memory(8 * size * features, f"Rescaling {source}", "Leave out scale: minmax")
    rows = dense(check_matrix(table.rows, source).matrix)
    ranges = Ranges.of(rows)
    return table._replace(rows=ranges.scaled(rows), ranges=ranges, feature_names=table.columns)


def load_dataset(
    source: str,
    name: str,
    params: dict[str, Any] | None = None,
    label: str | None = None,
    rescale: bool = False,
    distance: str = "euclidean",
    given: Given | None = None,
) -> Dataset:
    cosine = distance == "cosine"
    if source in GENERATORS:
        generator = GENERATORS[source](**(params or {}))
        # A sample of its output stands for the generator's code.
        mark = fingerprint(generator, np.round(generator.block((0,), 0)[0][:4, :4], 3), cosine)
        return Dataset(
            name,
            mark,
            generator.features,
            generator.classes,
            generator=generator,
            cosine=cosine,
            note="generated",
        )
    table, entry = open_rows(source, params, label, rescale, given), PUBLIC.get(source)
    described = source.removeprefix(IN_MEMORY)
    rows = as_matrix(table.rows, described)
    labels = None if table.labels is None else class_numbers(table.labels)
    classes = None if labels is None else int(labels.max()) + 1
    validated = validate(rows, labels, described, distance, table.slow_files)
    return Dataset(
        name,
        validated.fingerprint,
        rows.shape[1],
        classes,
        rows,
        labels,
        cosine=cosine,
        note="labelled" if entry else table.note,
        needs_float64=validated.needs_float64,
        image_side=entry and entry.image_side,
        sources=table.sources,
    )


def _from_plugin(name: str, params: dict[str, Any]) -> Any:
    load = load_plugin("datasets", name)
    try:
        return load(**params)
    except Exception as error:
        raise InputError(f"The data set {name} raised {error!r}.") from error
