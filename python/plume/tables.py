"""Adds dicts of arrays, data frames and datasets to a problem as in-memory tables."""

import os
from collections.abc import Collection
from typing import Any, Protocol

import numpy as np

from plume import _core
from plume.columns import ConversionError, convert_column

Path = str | os.PathLike[str]

TIME_NAMES = {"time", "t", "date"}


class Columns(Protocol):
    """A dict of arrays, a data frame, or an xarray dataset of one dimension."""

    def keys(self) -> Any: ...
    def __getitem__(self, name: Any, /) -> Any: ...


TableLike = Path | Columns | np.ndarray[Any, np.dtype[np.void]]


def normalise_name(name: str) -> str:
    """Removes the letter case, subscripts and spaces, which do not identify a column's variable."""
    return name.partition("[")[0].replace(" ", "").lower()


def list_columns(label: str, table: Any) -> list[tuple[str, Any]]:
    if isinstance(table, np.ndarray) and table.dtype.names:
        return [(name, table[name]) for name in table.dtype.names]
    if not hasattr(table, "keys"):
        raise _core.InputError(
            f"{label} must be a file, or a dict of columns by name; got {type(table).__name__}"
        )
    columns = [(str(name), table[name]) for name in [*getattr(table, "coords", ()), *table.keys()]]
    # The variables of an xarray dataset may have equal lengths and unrelated dimensions.
    name_by_dimension = {
        column.dims[0]: name for name, column in columns if len(getattr(column, "dims", ())) == 1
    }
    if hasattr(table, "data_vars") and len(name_by_dimension) > 1:
        first_name, second_name, *_ = name_by_dimension.values()
        raise _core.InputError(
            f"{label}: the columns '{first_name}' and '{second_name}' have different dimensions"
        )
    return columns


class TableLoader:
    """Skips columns that cannot be converted, as text columns are skipped in a file."""

    def __init__(self) -> None:
        self.skipped_columns: list[tuple[str, str, str]] = []  # label, name and reason

    def add_table(
        self,
        problem: _core.Problem,
        label: str,
        table: TableLike,
        required_names: Collection[str] = (),
        has_time: bool = True,
    ) -> Path:
        """Returns the name under which `problem` reads the table.

        Raises InputError rather than skip a column of `required_names`. Without `has_time`, dates
        cannot be converted.
        """
        if isinstance(table, str | os.PathLike):
            return table
        normalised_required_names = set(map(normalise_name, required_names))

        def skip_column(name: str, reason: str) -> None:
            if normalise_name(name) in normalised_required_names:
                raise _core.InputError(f"{label}: the column '{name}' {reason}")
            self.skipped_columns.append((label, name, reason))

        columns = list_columns(label, table)
        names = {normalise_name(name) for name, _ in columns}
        index: Any = getattr(table, "index", None)
        for level, name in enumerate(getattr(index, "names", ())):
            values = index.get_level_values(level)
            is_time = values.dtype.kind in "mM" or hasattr(values, "start_time")
            if has_time and not names & TIME_NAMES and (is_time or str(name).lower() in TIME_NAMES):
                columns.insert(0, (str(name or "time"), values))
            elif name is not None and normalise_name(str(name)) not in names:
                skip_column(str(name), "is the index of the data frame; call reset_index()")

        converted_columns = []
        for name, column in columns:
            try:
                values, is_date = convert_column(column)
            except ConversionError as error:
                skip_column(name, str(error))
                continue
            if is_date and not has_time:
                skip_column(name, "has dates, and this table has no time column")
            else:
                converted_columns.append((name, values, is_date))
        problem.add_table(label, converted_columns)
        return label

    def describe_skipped_columns(self, message: str) -> str:
        """Lists the skipped columns that may be the cause of an error with this message."""
        return "".join(
            f"\n{label}: the column '{name}' was skipped because it {reason}"
            for label, name, reason in self.skipped_columns
            if label in message or f"'{name.lower()}'" in message.lower()
        )
