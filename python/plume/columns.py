"""Converts a NumPy, pandas or xarray column to float64."""

import datetime
import decimal
import numbers
import re
import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
DAY = datetime.timedelta(days=1)
# By NumPy's unit code. Months and years have no fixed length.
TICKS_PER_DAY = {"W": 1 / 7, "D": 1.0, "h": 24.0, "m": 1440.0} | {
    unit: 86400 * 1000.0**power
    for power, unit in enumerate(["s", "ms", "us", "ns", "ps", "fs", "as"])
}
MISSING_TEXTS = {"", "na", "nan", "n/a", "#n/a", "null", "."}
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class ConversionError(ValueError):
    """The caller prefixes the message with "the column 'NAME'"."""


class Column(NamedTuple):
    values: NDArray[np.float64]  # NaN is a missing cell
    is_date: bool  # the values are days since 1970


def convert_to_days(values: Any) -> Any:
    """Converts timedelta64 to days, datetime64 to days since 1970, and NaT to NaN."""
    unit, multiplier = np.datetime_data(values.dtype)
    is_missing = np.isnat(values)
    if values.dtype.kind == "M" and unit in ("Y", "M"):
        return convert_to_days(values.astype("datetime64[D]"))
    if unit not in TICKS_PER_DAY and not is_missing.all():
        raise ConversionError(
            f"has the type {values.dtype}, whose unit has no fixed length in days"
        )
    days = values.astype(np.int64).astype(float) * multiplier / TICKS_PER_DAY.get(unit, 1)
    return np.where(is_missing, np.nan, days)


def is_missing_cell(cell: Any) -> bool:
    if isinstance(cell, str):
        return cell.strip().lower() in MISSING_TEXTS
    pandas = sys.modules.get("pandas")
    return (
        cell is None
        or cell is np.ma.masked
        or (pandas is not None and (cell is pandas.NA or cell is pandas.NaT))
    )


def convert_cell(cell: Any) -> tuple[float, str]:
    """Returns the value and its kind: number, date or duration. Raises TypeError or ValueError."""
    if isinstance(cell, bytes):
        cell = cell.decode()
    if is_missing_cell(cell):
        return np.nan, "number"
    if isinstance(cell, str):
        if not ISO_DATE.match(cell.strip()):
            return float(cell.replace("_", "?")), "number"  # float() accepts "1_000"
        cell = datetime.datetime.fromisoformat(cell.strip())
    if hasattr(cell, "start_time"):  # pandas.Period
        cell = cell.start_time
    # np.timedelta64 is a numbers.Real, so this test comes first.
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return float(convert_to_days(cell)), "date" if cell.dtype.kind == "M" else "duration"
    if isinstance(cell, datetime.datetime):
        aware_datetime = cell if cell.tzinfo else cell.replace(tzinfo=datetime.UTC)
        return aware_datetime.timestamp() / DAY.total_seconds(), "date"
    if isinstance(cell, datetime.date):
        return (cell - EPOCH.date()) / DAY, "date"
    if isinstance(cell, datetime.timedelta):
        return cell / DAY, "duration"
    if isinstance(cell, numbers.Real | decimal.Decimal | np.bool_):
        return float(cell), "number"
    if getattr(cell, "shape", None) == () and np.asarray(cell).dtype.kind in "biufmM":
        return convert_cell(np.asanyarray(cell)[()])
    raise TypeError(type(cell))


def convert_cells(cells: Any, mask: NDArray[np.bool_]) -> Column:
    values = np.full(len(cells), np.nan)
    kinds = set()
    for row in np.flatnonzero(~mask):
        cell = cells[row]
        try:
            values[row], kind = convert_cell(cell)
        except (TypeError, ValueError, OverflowError):
            raise ConversionError(
                f"has the {type(cell).__name__} '{cell!s:.40}' in row {row + 1}, "
                "which is not a real number, a date or a duration"
            ) from None
        if not np.isnan(values[row]):
            kinds.add(kind)
    if len(kinds) > 1:
        raise ConversionError("mixes " + " and ".join(f"{kind}s" for kind in sorted(kinds)))
    return Column(values, "date" in kinds)


def convert_column(column: Any) -> Column:
    """Raises ConversionError unless the column has one dimension and one supported kind of cell."""
    if isinstance(column, list | tuple) and not set(map(type, column)) <= {int, float}:
        # np.asarray would coerce the cells to a common type, such as 1 to one day.
        return convert_cells(column, np.zeros(len(column), bool))
    values = np.asarray(column)
    if values.ndim != 1:
        raise ConversionError(f"has the shape {values.shape}; expected one dimension")
    kind = values.dtype.kind
    if kind not in "biufmMOSUT":
        raise ConversionError(f"has the type {values.dtype}, which is not a real number")
    is_masked = isinstance(column, np.ma.MaskedArray)
    mask = np.ma.getmaskarray(column) if is_masked else np.zeros(len(values), bool)
    if kind in "OSUT":
        return convert_cells(values, mask)
    float_values = convert_to_days(values) if kind in "mM" else values.astype(float)
    return Column(np.where(mask, np.nan, float_values), kind == "M")
