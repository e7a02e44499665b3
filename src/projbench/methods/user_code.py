"""What a user's method is made of, so that its stored results go stale when any of it changes."""

import ast
import hashlib
import sys
import sysconfig
from contextlib import suppress
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path


def survey(source: str) -> tuple[str, tuple[str, ...]]:
    """A hash of this code and all local code that it imports, and the installed packages it uses.

    Local code, an editable install included, can change without any version number changing.
    """
    digest, seen, pending = hashlib.sha256(), {"projbench"}, [source.encode()]
    distributions: set[str] = set()
    while pending:
        digest.update(text := pending.pop())
        for name in sorted(_imported(text) - seen - sys.stdlib_module_names):
            seen.add(name)
            distributions.update(_providers().get(name, []))
            pending += [path.read_bytes() for path in _local_files(name)]
    return digest.hexdigest()[:16], tuple(sorted(distributions))


def _imported(text: bytes) -> set[str]:
    names = []
    with suppress(SyntaxError, ValueError):  # a compiled extension
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names.append(node.module)
    return {name.partition(".")[0] for name in names}


def _local_files(name: str) -> list[Path]:
    spec = None
    with suppress(ValueError):
        spec = find_spec(name)
    if spec is None:
        return []
    places = [Path(place) for place in spec.submodule_search_locations or [spec.origin or ""]]
    installed = sysconfig.get_path("purelib")
    local = [p for p in places if not (p.is_relative_to(installed) or "site-packages" in p.parts)]
    files = [file for place in local for file in (place.rglob("*") if place.is_dir() else [place])]
    return sorted(file for file in files if file.suffix in (".py", ".so"))


_providers = cache(metadata.packages_distributions)
