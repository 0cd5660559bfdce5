"""Converts Python's names and values to those of the protocol."""

import os
import re
from collections.abc import Mapping
from datetime import timedelta

_REGEXP_FLAGS = {re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s"}


def convert_keywords(keywords: Mapping[str, object]) -> dict[str, object]:
    """Converts names such as `service_account` to `serviceAccount`, and `from_` to `from`."""
    return {re.sub(r"_(.?)", lambda match: match[1].upper(), name): value for name, value in keywords.items()}


def encode_value(value: object) -> object:
    """Encodes the values that JSON has no type for."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, timedelta):
        return round(value.total_seconds() * 1000)
    if isinstance(value, re.Pattern):
        flags = "".join(letter for flag, letter in _REGEXP_FLAGS.items() if value.flags & flag)
        return {"regexp": value.pattern, "flags": flags}
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"A {type(value).__name__} cannot be sent to kubeling. Convert it to a dict, a list or a str.")
