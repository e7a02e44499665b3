"""How large a data set may be. Both checks come before the reading."""

from projbench.cgroups import free_memory
from projbench.errors import InputError

MIN_ROWS = 4
MAX_ROWS = 100_000_000
MAX_FEATURES = 2**20


def check_shape(rows: int, features: int, name: object) -> None:
    for count, most, what in (rows, MAX_ROWS, "rows"), (features, MAX_FEATURES, "features"):
        if count > most:
            raise InputError(
                f"{name} has {count:,} {what}, and the limit is {most:,}. Use a part of it."
            )


def require_memory(needed: float, doing: str, remedy: str) -> None:
    if needed > (free := free_memory()):
        raise InputError(
            f"{doing} needs {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free. "
            f"{remedy}."
        )
