"""Methods that are given as Python classes or estimator objects, which a suite cannot hold."""

import inspect
import sys
from collections import Counter
from collections.abc import Mapping
from os import PathLike
from typing import Any

from projbench.methods.user_class import IN_MEMORY


def set_aside_objects(settings: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings with an address in place of each such method, and the methods by address."""
    entries, found, counts = settings.get("methods"), {}, Counter[str]()
    if entries is None:
        return settings, {}
    named = []
    for entry in entries if isinstance(entries, list | tuple) else [entries]:
        options = dict(entry) if isinstance(entry, Mapping) else {"method": entry}
        method = options.get("method")
        if isinstance(method, str | PathLike | list | int | float | None):
            named.append(entry)
            continue
        kind = method if inspect.isclass(method) else type(method)
        counts[kind.__name__] += 1
        number = f"_{counts[kind.__name__]}" * (counts[kind.__name__] > 1)
        # The stored suite must not name an address that would give another method.
        module = kind.__module__
        importable = getattr(sys.modules.get(module), kind.__name__ + number, None) is method
        module = module if importable and module != "__main__" else IN_MEMORY
        found[address := f"{module}:{kind.__name__}{number}"] = method
        named.append(options | {"method": address})
    return settings | {"methods": named}, found
