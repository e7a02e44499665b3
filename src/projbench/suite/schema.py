"""A suite, as YAML and flags describe it."""

import math
import re
from decimal import Decimal
from itertools import product
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    PositiveFloat,
    field_validator,
    model_validator,
)

from projbench.data.catalogue import DATASET_NAMES
from projbench.data.limits import MAX_ROWS, MIN_ROWS
from projbench.errors import InputError, unknown_name
from projbench.methods.spec import format_spec, numbers_repaired, parse_spec
from projbench.methods.variant import Spec
from projbench.metrics.catalogue import choose_metrics
from projbench.metrics.sampling import MAX_K, MIN_QUERIES
from projbench.suite.sources import DatasetChoice, parse_source

MAX_WORKERS = 1024
MAX_VARIANTS = 2000
_COLUMN_LISTS = ("use", "keep", "drop")  # lists that are no grid
_SIZE = re.compile(r"(\d[\d_]*\.?\d*(?:e\d)?)\s*([km]?)", re.IGNORECASE)


def parse_size(value: Any) -> int:
    """``2500``, ``"2.5k"`` or ``"1M"``."""
    match = _SIZE.fullmatch(str(value).strip())
    size = Decimal(match[1]) * {"": 1, "k": 1000, "m": 10**6}[match[2].lower()] if match else 0
    if size != int(size) or not MIN_ROWS <= size <= MAX_ROWS:
        raise InputError(
            f"{value!r} is not a size. Write {MIN_ROWS} to 100M rows, like 500, 10k or 1M."
        )
    return int(size)


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _items(value: Any) -> list[Any]:
    return value.split(",") if isinstance(value, str) else _as_list(value)


def _distinct(items: list[Any]) -> list[Any]:
    return list(dict.fromkeys(items))


def parse_sizes(value: Any) -> list[int]:
    if isinstance(value, str) and re.search(r"(^|,)\d{1,3},0\d\d(,|$)|^\d,\d{3}$", value):
        raise InputError(
            f"In {value!r}, commas separate sizes. Write thousands as in 2500 or 2.5k."
        )
    return sorted({parse_size(item) for item in _items(value)})


Sizes = Annotated[list[int], BeforeValidator(parse_sizes), Field(min_length=1)]
Entries = Annotated[
    list[str | dict[str, JsonValue]], BeforeValidator(_as_list), Field(min_length=1)
]


Probe = Literal["impostor", "poison", "outlier", "simplex", "seeds", "more_rows", "perplexity"]


class Suite(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    name: str = "custom"
    description: str = ""
    datasets: Entries = ["digits"]
    label: str | None = None
    distance: Literal["euclidean", "cosine"] = "euclidean"
    methods: Entries = ["nnp", "ssnp", "ae", "tsne", "umap", "pca"]
    sizes: Sizes | None = None
    train_size: Sizes = [10_000]
    max_train_share: float = Field(0.5, gt=0, le=0.9)
    score_on: Annotated[
        list[Literal["unseen", "training"]], BeforeValidator(_as_list), Field(min_length=1)
    ] = ["unseen"]
    rank_among: Literal["all", "unseen"] = "all"
    workers: Annotated[
        list[Annotated[int, Field(ge=1, le=MAX_WORKERS)]],
        BeforeValidator(_items),
        AfterValidator(lambda counts: sorted(set(counts))),
    ] = []
    probes: Annotated[list[Probe], BeforeValidator(_items), AfterValidator(_distinct)] = []
    repeats: int = Field(3, ge=1)
    seed: int = Field(0, ge=0, lt=2**30)
    device: Literal["auto", "cpu", "cuda"] = "auto"
    accelerator: str | None = None
    resources: dict[str, PositiveFloat] = {}
    threads: int | None = Field(None, ge=1)
    timeout: PositiveFloat = 600
    queue_timeout: PositiveFloat = 900
    memory_limit_gb: PositiveFloat | None = None
    metrics: Annotated[
        list[str], BeforeValidator(lambda names: choose_metrics(_as_list(names)))
    ] = choose_metrics(None)
    k: Annotated[
        list[Annotated[int, Field(ge=1, le=MAX_K)]], BeforeValidator(_as_list), Field(min_length=1)
    ] = [7]
    queries: Annotated[int, Field(ge=MIN_QUERIES)] | Literal["all"] | None = None
    published: str | None = None  # a table that the report sets beside the results

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: dict[str, Any]) -> dict[str, Any]:
        for key in given:
            if key not in cls.model_fields:
                raise unknown_name("setting", key, cls.model_fields)
        return numbers_repaired(given)

    @field_validator("distance", "device", "rank_among", mode="before")
    @classmethod
    def _known_choice(cls, value: Any, info: Any) -> Any:
        choices = cls.model_fields[info.field_name].annotation.__args__  # type: ignore[union-attr]
        if value not in choices:
            raise unknown_name(info.field_name, value, choices)
        return value

    @model_validator(mode="after")
    def _check_entries(self) -> Self:
        self.specs()
        if self.probes and self.workers:
            raise InputError("Probes run on one worker each; leave out workers.")
        choices = self.dataset_choices()
        if self.label and all(choice.source in DATASET_NAMES for choice in choices):
            raise InputError("--label is for your own files; built-in sets have their own labels.")
        return self

    def specs(self) -> list[Spec]:
        specs: dict[str, Spec] = {}
        for target, params, swept in _expand(self.methods, "method"):
            if "name" in params and swept:
                params["name"] = format_spec(str(params["name"]), swept)
            spec = Spec.parse(target, params)
            if specs.setdefault(spec.label, spec) != spec:
                raise InputError(f"Two methods are both called {spec.label!r}; set name= on one.")
        return list(specs.values())

    def dataset_choices(self) -> list[DatasetChoice]:
        choices: dict[str, DatasetChoice] = {}
        for source, params, swept in _expand(self.datasets, "dataset"):
            choice = DatasetChoice.of(source, params, swept, self.label)
            name = choice.name
            if "name" not in params and name in choices and choices[name].source != source:
                choice.name = name = source
            if choices.setdefault(name, choice) != choice:
                raise InputError(f"Two data sets are both called {name!r}; set name on one.")
        return list(choices.values())


def _expand(entries: list[Any], key: str) -> list[tuple[str, dict[str, Any], dict[str, Any]]]:
    """Each entry's target, its parameters, and those of them that a list sweeps."""
    expanded: list[tuple[str, dict[str, Any], dict[str, Any]]] = []
    for entry in entries:
        grid = {key: entry} if isinstance(entry, str) else dict(entry)
        if key not in grid and len(grid) == 1:  # the short form, {nnp: {epochs: 5}}
            ((only, inner),) = grid.items()
            grid = {key: only, **inner} if isinstance(inner, dict) else grid
        if not isinstance(text := grid.pop(key, None), str):
            raise InputError(f"{entry!r} should name its {key}, as in '{key}: NAME'.")
        target, fixed = parse_source(text) if key == "dataset" else parse_spec(text)
        lists: tuple[str, ...] = _COLUMN_LISTS if key == "dataset" else ()
        if not any(isinstance(item, list) for item in _as_list(grid.get("requires"))):
            lists += ("requires",)  # one environment; a list of lists is a grid of them
        axes = {k: v for k, v in grid.items() if isinstance(v, list) and k not in lists}
        count = math.prod(map(len, axes.values()))
        if not 0 < count <= MAX_VARIANTS - len(expanded):
            raise InputError(
                f"{text}'s lists give {count:,} variants; 1 to {MAX_VARIANTS:,} can run."
            )
        for values in product(*axes.values()):
            swept = dict(zip(axes, values, strict=True))
            expanded.append((target, fixed | grid | swept, swept))
    return expanded
