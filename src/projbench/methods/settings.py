"""Parameters as plain dataclasses, so that a suite can be checked without importing torch."""

import dataclasses
import math
import operator
from dataclasses import dataclass
from functools import cache
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from projbench.errors import InputError, unknown_name


@dataclass(frozen=True)
class Bound:
    relation: Literal["at least", "above", "below"]
    limit: float

    def holds(self, value: float) -> bool:
        tests = {"at least": operator.ge, "above": operator.gt, "below": operator.lt}
        return bool(tests[self.relation](value, self.limit))


Count = Annotated[int, Bound("at least", 1)]
Steps = Annotated[int, Bound("at least", 0)]
Positive = Annotated[float, Bound("above", 0)]
NonNegative = Annotated[float, Bound("at least", 0)]
Share = Annotated[float, Bound("at least", 0), Bound("below", 1)]


def check_settings(settings: Any) -> None:
    """Hold each field of a dataclass to its annotation."""
    kind: Any = type(settings)
    hints = _hints(kind)
    for field in dataclasses.fields(settings):
        value, hint = getattr(settings, field.name), hints[field.name]
        if _fits(value, hint):
            continue
        if isinstance(value, str) and get_origin(hint) is Literal:
            raise unknown_name(field.name, value, get_args(hint))
        raise InputError(f"{field.name} must be {_describe(hint)}, not {value!r}.")


@cache
def _hints(kind: type) -> dict[str, Any]:
    return get_type_hints(kind, include_extras=True)


def _fits(value: Any, hint: Any) -> bool:
    origin, parts = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return any(_fits(value, part) for part in parts)
    if origin is Annotated:
        return _fits(value, parts[0]) and all(bound.holds(value) for bound in parts[1:])
    if origin is Literal:
        return isinstance(value, str) and value in parts
    if origin is tuple:
        is_list = isinstance(value, tuple | list) and len(value) > 0
        return is_list and all(_fits(item, parts[0]) for item in value)
    if hint in (int, float):
        is_number = isinstance(value, Integral if hint is int else Real)
        return is_number and not isinstance(value, bool) and math.isfinite(value)
    return hint is Any or isinstance(value, origin or hint)


def _describe(hint: Any) -> str:
    origin, parts = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return " or ".join(map(_describe, parts))
    if origin is Annotated:
        bounds = " and ".join(f"{bound.relation} {bound.limit:g}" for bound in parts[1:])
        return f"{_describe(parts[0])} ({bounds})"
    if origin is Literal:
        return " or ".join(map(repr, parts))
    if origin is tuple:
        return f"a list, each item {_describe(parts[0])}"
    words = {int: "a whole number", float: "a number", bool: "true or false", NoneType: "None"}
    return words.get(hint, f"a {getattr(origin or hint, '__name__', hint)}")
