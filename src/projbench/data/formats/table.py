"""What every reader is told, and what it gives back."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from projbench.data.arrays import Ranges
from projbench.errors import InputError, unknown_name

DELIMITERS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}
_MARK_NAMES = {mark: name for name, mark in DELIMITERS.items()} | {".": "point"}
_MOST_NAMED = 15

Names = Annotated[tuple[str, ...], BeforeValidator(lambda v: v if isinstance(v, list) else [v])]
_by_name = BeforeValidator(lambda mark: _MARK_NAMES.get(str(mark), mark))


class ReadOptions(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    label: str | None = None
    id: str | None = None
    use: Names = ()  # the feature columns, or the array that holds the rows
    keep: Names = ()  # features that might be taken for something else
    drop: Names = ()
    delimiter: Annotated[Literal["tab", "semicolon", "pipe", "comma", "space"], _by_name] | None = (
        None
    )
    decimal: Annotated[Literal["point", "comma"], _by_name] | None = None
    header: bool | None = None
    skip: int | None = Field(default=None, ge=0)
    blank_rows: Literal["skip"] | None = None  # rows of empty cells
    encoding: str = "utf-8"
    classes: Literal["as_given"] | None = (
        None  # even if they look like measurements or misspellings
    )

    @classmethod
    def of(cls, given: dict[str, Any]) -> Self:
        for name in given.keys() - cls.model_fields.keys():
            raise unknown_name("file option", name, [*cls.model_fields, "name", "scale"])
        try:
            return cls(**given)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(
                f"{first['loc'][0]}: {first['msg'].lower()}, not {first['input']!r}."
            ) from None


class NoRowsError(InputError):
    """A fault, unless the file is one shard among others, and has its columns all the same."""

    def __init__(self, source: object, well_formed: bool = False) -> None:
        super().__init__(f"{source} holds no rows.")
        self.well_formed = well_formed


class Table(NamedTuple):
    rows: Any  # an array, a CSR matrix or Shards
    labels: np.ndarray | None = None
    label_name: str | None = None
    ids: np.ndarray | None = None
    id_name: str | None = None
    left_out: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()  # anything else that had to be decided
    slow_files: tuple[Path, ...] = ()  # those that the rows are decoded from whenever they are read
    pandas_index: np.ndarray | None = None  # serves to match rows but is no ID
    feature_names: tuple[str, ...] = ()  # if the rows do not carry them
    ranges: Ranges | None = None  # what the rows were scaled by
    sources: tuple[str | Path, ...] = ()  # every file, folder and pattern that was read
    label_table: Any = None  # the Table that its labels came in, if they came apart

    @property
    def columns(self) -> tuple[str, ...]:
        """The features' names; empty if they have none."""
        return self.feature_names or getattr(self.rows, "columns", ())

    @property
    def note(self) -> str:
        parts = [f"labels from {self.label_name}" if self.label_name else "no labels"]
        columns = [name for name in getattr(self.rows, "columns", ()) if not name.endswith("]")]
        parts += [f"IDs from {self.id_name}"] * bool(self.id_name) + list(self.remarks)
        parts += [f"left out {listed(self.left_out)}"] * bool(self.left_out)
        return "; ".join(parts + [f"used {listed(columns)}"] * bool(columns))


def listed(names: tuple[str, ...] | list[str]) -> str:
    if len(names) <= _MOST_NAMED:
        return ", ".join(names)
    return ", ".join([*names[:4], f"{len(names) - 6:,} others", *names[-2:]])


def option_hint(*settings: str) -> str:
    """How a message tells people to settle what a file leaves open."""
    return f"add {' or '.join(f'[{setting}]' for setting in settings)} after the file's name"


def hints_for_python(message: str) -> str:
    """Data in memory has no name to put options after."""

    def mappings(hint: re.Match[str]) -> str:
        settings = (each[1:-1].partition("=") for each in hint[1].split(" or "))
        return "pass " + " or ".join(
            f"{{'dataset': ..., {key!r}: {value[1:-1].split(',') if value[0] == '[' else value!r}}}"
            for key, _, value in settings
        )

    return re.sub(r"add (\[.+?\]) after the file's name", mappings, message)
