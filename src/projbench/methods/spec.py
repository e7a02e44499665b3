"""The text form of a method: ``nnp``, ``ssnp[labels=kmeans,epochs=20]``, ``./mine.py:Mine``."""

import json
import re
from typing import Any

import yaml

from projbench.errors import InputError

_SPEC = re.compile(r"(?P<target>[^\[\]]+|.+?\.py:[\w.]+)(?:\[(?P<params>.*)\])?", re.DOTALL)
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+")
_CLOSERS = {"[": "]", "(": ")", "{": "}", '"': '"', "'": "'"}


def parse_spec(text: str) -> tuple[str, dict[str, Any]]:
    match = _SPEC.fullmatch(text.strip())
    if not match:
        raise InputError(f"Cannot read the method {text!r}. Write NAME or 'NAME[key=value,...]'.")
    params: dict[str, Any] = {}
    for item in _split(match["params"] or "", text):
        key, equals, value = (part.strip() for part in item.partition("="))
        if not equals or not key.isidentifier() or key in params:
            raise InputError(f"In {text!r}, {item!r} should be key=value, with each key once.")
        if key == "requires" and re.fullmatch(r"\[.*\]", value):  # YAML would trip on >, ! and [
            params[key] = [_word(item.strip(), text) for item in _split(value[1:-1], text)]
        else:
            params[key] = _word(value, text) if key in ("name", "requires") else _value(value, text)
    return match["target"].strip(), params


def format_spec(target: str, params: dict[str, Any]) -> str:
    items = [f"{key}={_text(value)}" for key, value in params.items()]
    return f"{target}[{','.join(items)}]" if items else target


def numbers_repaired(value: Any) -> Any:
    """YAML reads ``1e-3`` as text, which nobody means."""
    if isinstance(value, dict):
        return {key: numbers_repaired(item) for key, item in value.items()}
    if isinstance(value, list):
        return [numbers_repaired(item) for item in value]
    return float(value) if isinstance(value, str) and _NUMBER.fullmatch(value) else value


def _word(text: str, spec: str) -> Any:
    return _value(text, spec) if text[:1] in "\"'" else text


def _value(text: str, spec: str) -> Any:
    if text == "None":
        return None
    try:
        value = yaml.safe_load(f"[{text[1:-1]}]" if re.fullmatch(r"\(.*\)", text) else text)
        json.dumps(value)
    except TypeError:
        return text  # YAML took it for a date
    except yaml.YAMLError as error:
        raise InputError(f"In {spec!r}, cannot read the value {text!r}.") from error
    return numbers_repaired(value)


def _text(value: Any) -> str:
    plain = isinstance(value, str) and re.fullmatch(r"[A-Za-z][\w.\-]*", value)
    return (
        value if plain and _value(value, "") == value else json.dumps(value, separators=(",", ": "))
    )


def _split(text: str, spec: str) -> list[str]:
    """At the commas that are outside brackets and quotes."""
    items, start, waiting = [], 0, ""
    for place, character in enumerate(text):
        if waiting and character == waiting[-1]:
            waiting = waiting[:-1]
        elif character in _CLOSERS and not waiting.endswith(("'", '"')):
            waiting += _CLOSERS[character]
        elif character == "," and not waiting:
            items.append(text[start:place])
            start = place + 1
    if waiting:
        raise InputError(f"In {spec!r}, a closing {waiting[-1]} is missing.")
    return [item for item in [*items, text[start:]] if item.strip()]
