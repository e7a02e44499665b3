"""Parameters are plain dataclass fields, so that a suite can be checked without importing torch."""

from dataclasses import fields
from functools import cache
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

import numpy as np
from annotated_types import Ge, Gt, Lt, MinLen
from pydantic_core import ValidationError

from projbench.errors import InputError, unknown_name

Count = Annotated[int, Ge(1)]
Steps = Annotated[int, Ge(0)]
Positive = Annotated[float, Gt(0)]
NonNegative = Annotated[float, Ge(0)]
Share = Annotated[float, Ge(0), Lt(1)]
Widths = Annotated[tuple[Count, ...], MinLen(1)]


def parameter_names(kind: Any) -> list[str]:
    return [field.name for field in fields(kind) if not field.name.startswith("_")]


def check_parameters(settings: Any) -> None:
    """Hold each parameter to its annotation. Values stay as given, as scikit-learn requires."""
    kind: Any = type(settings)
    for name, (hint, validator) in _validators(kind).items():
        value = getattr(settings, name)
        try:
            validator.validate_python(_plain(value))
        except ValidationError as error:
            if isinstance(value, str) and (choices := _choices(hint)):
                raise unknown_name(name, value, choices) from None
            wanted = [each["msg"].removeprefix("Input should be ") for each in error.errors()]
            if isinstance(value, list | tuple) and "Tuple" in "".join(wanted):
                wanted = ["a list of one or more whole numbers above 0"]
            raise InputError(f"{name} must be {' or '.join(wanted)}, not {value!r}.") from None


@cache
def _validators(kind: type) -> dict[str, tuple[Any, Any]]:
    from pydantic import ConfigDict, TypeAdapter  # most measuring processes never need it

    config = ConfigDict(strict=True, allow_inf_nan=False, arbitrary_types_allowed=True)
    hints = get_type_hints(kind, include_extras=True)
    return {n: (hints[n], TypeAdapter(hints[n], config=config)) for n in parameter_names(kind)}


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple(map(_plain, value))
    return value.item() if isinstance(value, np.generic) else value


def _choices(hint: Any) -> list[str]:
    if get_origin(hint) is Literal:
        return list(get_args(hint))
    return [choice for part in get_args(hint) for choice in _choices(part)]
