"""Loads a problem from a file or a dict."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import tomli_w

from plume import _core
from plume.columns import ConversionError, convert_to_days
from plume.tables import Path

ProblemLike = Path | Mapping[str, Any]

DICT_SOURCE_NAME = "<dict>"


def format_value(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool | np.bool_) else str(value)


def convert_to_toml_types(value: Any) -> Any:
    """Recursively converts NumPy values, tuples and paths to types that TOML supports."""
    if isinstance(value, Mapping):
        return {
            str(key): convert_to_toml_types(item) for key, item in value.items() if item is not None
        }
    if isinstance(value, list | tuple | range):
        return [convert_to_toml_types(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.ndarray | np.generic) and not np.ma.is_masked(value):
        # tolist() would return a count of ticks for units below a microsecond.
        if value.dtype.kind == "m":
            value = convert_to_days(value)
        elif value.dtype.kind == "M":
            value = value.astype("datetime64[us]")
    return value.tolist() if hasattr(value, "tolist") else value


def load_problem(problem: ProblemLike) -> _core.Problem:
    if not isinstance(problem, Mapping):
        return _core.read_problem(problem)
    try:
        text = tomli_w.dumps(convert_to_toml_types(problem))
    except ConversionError as error:
        raise _core.InputError(f"a value in the problem {error}") from None
    except TypeError as error:
        raise _core.InputError(
            f"a problem may contain only strings, numbers, lists and dicts: {error}"
        ) from None
    return _core.parse_problem(text, DICT_SOURCE_NAME)
