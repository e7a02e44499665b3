"""What a spec's ``requires`` asks for. ``runner/environments.py`` builds it."""

import re
from dataclasses import dataclass
from importlib import metadata
from typing import Any

from projbench.errors import InputError

_LOCAL = re.compile(
    r"(?:[\w.-]+\s*@\s*)?(?:file://)?"
    r"(?P<path>[.~/].*?|[\w.-]+/.*?|[^:]+\.(?:whl|tar\.gz))(?P<extras>\[[\w,.-]+\])?"
)


@dataclass(frozen=True)
class Environment:
    pins: tuple[str, ...]  # every package, as one version, one commit or one of the wheels
    wheels: tuple[tuple[str, bytes], ...] = ()  # of local checkouts, which workers cannot see
    problem: str | None = None  # why it cannot be built

    def versions(self) -> dict[str, str]:
        """Of the pinned packages, when asked inside the environment."""
        return {name: metadata.version(name) for name in map(package_name, self.pins)}


def package_name(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement)[0]).lower()


def requirement_list(value: Any) -> list[str]:
    found: list[str] = []
    for item in value if isinstance(value, list) else [value]:
        if not isinstance(item, str) or not re.fullmatch(r"[^-\s].*", item):
            raise InputError(
                f"requires takes versions, folders and git URLs, as in [umap-learn<0.6], "
                f"not {item!r}."
            )
        # The comma in name>=1,<2 has been read as the list's.
        found.append(f"{found.pop()},{item}" if found and re.match("[<>!=]|~=", item) else item)
    return found


def local_path(requirement: str) -> tuple[str, str] | None:
    """The folder or archive that it names, if it does, and any extras in brackets."""
    match = _LOCAL.fullmatch(requirement)
    return match and (match["path"], match["extras"] or "")
