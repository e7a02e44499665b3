"""The error that users' mistakes raise, and the wording of common remedies."""

import shlex
import sys
from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec


class InputError(ValueError):
    """Bad usage or input. The message names the cause; the command line exits with status 2."""


def unknown_name(kind: str, name: object, valid: Iterable[str]) -> InputError:
    """An error that offers the nearest valid name, or all of them if none is near."""
    choices = list(valid)
    nearest = get_close_matches(str(name).lower(), choices, n=1, cutoff=0.5)
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(choices)}."
    return InputError(f"Unknown {kind} {name!r}. {hint}")


def install_command(*arguments: str) -> str:
    """Into the environment that is running, which a bare ``pip`` may not be. uv's have no pip."""
    if find_spec("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", *arguments])
    return shlex.join(["uv", "pip", "install", "--python", sys.executable, *arguments])
