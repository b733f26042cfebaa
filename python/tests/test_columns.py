import datetime
import decimal
import fractions
import re

import cftime
import numpy as np
import pandas
import pyarrow
import pytest
import xarray

import plume

DAYS = pandas.date_range("2020-02-28", periods=3)
DURATIONS = DAYS - DAYS[0]
INTEGRAL = {
    "parameters": {"k": 1},
    "initial": {"u": 0},
    "equations": {"u": "k*f(t)"},
    "time": {"span": [0, 2], "save": 2},
}


def integrate_input(table):
    return float(plume.solve(INTEGRAL, inputs={"f": table}, realisations=2).u[0, -1])


def make_arrow_series(values, arrow_type):
    return pandas.Series(values, dtype=pandas.ArrowDtype(arrow_type))


def make_object_array(*cells):
    array = np.empty(len(cells), object)
    for index, cell in enumerate(cells):
        array[index] = cell
    return array


# Each is 1, missing, 3. The linear interpolant integrates to 4.
VALUES_WITH_GAP = {
    "masked": np.ma.masked_equal([1, -999, 3], -999),
    "masked_float": np.ma.masked_values([1, 1e20, 3], 1e20),
    "masked_text": np.ma.array(["1", "remark", "3"], mask=[0, 1, 0]),
    "masked_constant": [1, np.ma.masked, 3],
    "masked_xarray": xarray.DataArray(np.ma.masked_equal([1, -999, 3], -999)),
    "none": [1, None, 3],
    "pandas_na": [1, pandas.NA, 3],
    "nullable_integer": pandas.Series([1, None, 3], dtype="Int64"),
    "nullable_float": pandas.array([1, None, 3], dtype="Float32"),
    "categorical": pandas.Categorical([1, None, 3], categories=[3, 1]),
    "sparse": pandas.arrays.SparseArray([1, np.nan, 3]),
    "arrow_integer": make_arrow_series([1, None, 3], pyarrow.int8()),
    "arrow_decimal": make_arrow_series([1, None, 3], pyarrow.decimal128(5, 2)),
    "pandas_text": pandas.Series(["1", None, "3"], dtype="string"),
    "text": np.array(["1", "NA", "3.0"]),
    "bytes": np.array([b"1", b"", b"3"]),
    "string_dtype": np.array(["1", None, "3"], np.dtypes.StringDType(na_object=None)),
    "half": np.array([1, np.nan, 3], np.float16),
    "long_double": np.array([1, np.nan, 3], np.longdouble),
    "big_endian": np.array([1, np.nan, 3], ">f4"),
    "exact_numbers": [decimal.Decimal(1), None, fractions.Fraction(3)],
    "zero_dimensional": [np.array(1), np.ma.array(7, mask=True), xarray.DataArray(3)],
    "duration": np.array([24, "NaT", 72], "timedelta64[h]"),
}


@pytest.mark.parametrize("kind", VALUES_WITH_GAP)
def test_missing_cells_are_interpolated(kind):
    assert integrate_input({"time": [0, 1, 2], "f": VALUES_WITH_GAP[kind]}) == pytest.approx(4)


def test_booleans_are_zero_and_one():
    values = pandas.array([False, None, True], dtype="boolean")
    assert integrate_input({"time": [0, 1, 2], "f": values}) == pytest.approx(1)


# Each is three consecutive days.
TIMES = {
    **{unit: DURATIONS.values.astype(f"timedelta64[{unit}]") for unit in ("D", "12h", "s", "ns")},
    "masked_duration": np.ma.array(DURATIONS.values),
    "pandas_duration": pandas.Series(DURATIONS),
    "python_duration": list(DURATIONS.to_pytimedelta()),
    "duration_scalars": list(DURATIONS.values.astype("timedelta64[ns]")),
    "arrow_duration": make_arrow_series(DURATIONS, pyarrow.duration("ns")),
    "datetime": DAYS.values.astype("datetime64[ns]"),
    "big_endian": DAYS.values.astype(">M8[s]"),
    "time_zone": pandas.Series(DAYS.tz_localize("Asia/Tokyo")),
    "offsets": ["2020-02-28T00:00Z", "2020-02-29T09:00+09:00", "2020-02-29T19:00-05:00"],
    "period": pandas.Series(DAYS.to_period("D")),
    "categorical": pandas.Categorical(DAYS),
    "python_date": list(DAYS.date),
    "python_datetime": list(DAYS.to_pydatetime()),
    "arrow_date": make_arrow_series(DAYS.date, pyarrow.date32()),
    "unsigned": np.arange(3, dtype=np.uint64),
}


@pytest.mark.parametrize("kind", TIMES)
def test_times_are_read_as_days(kind):
    # A triangle of base 2 and height 2.
    assert integrate_input({"time": TIMES[kind], "f": [0, 2, 0]}) == pytest.approx(2)


def test_months_start_on_their_first_day():
    # February 2020 has 29 days, so f(t) = t.
    months = np.array(["2020-02", "2020-03"], "datetime64[M]")
    assert integrate_input({"time": months, "f": [0, 29]}) == pytest.approx(2)


TABLES = {
    "date_index": pandas.DataFrame({"f": [0, 2, 0]}, index=DAYS),
    "period_index": pandas.DataFrame({"f": [0, 2, 0]}, index=DAYS.to_period("D")),
    "named_index": pandas.DataFrame({"t": [0, 1, 2], "f": [0, 2, 0]}).set_index("t"),
    "unused_index": pandas.DataFrame({"t": [0, 1, 2], "y": [0, 2, 0]}).rename_axis("id"),
    "dataset": xarray.Dataset({"f": ("time", [0, 2, 0])}, {"time": DURATIONS, "latitude": 52}),
    "structured": np.array([(0, 0), (1, 2), (2, 0)], [("time", int), ("f", float)]),
    "unused_complex": {"time": [0, 1, 2], "f": [0, 2, 0], "z": np.ones(3, complex)},
}


@pytest.mark.parametrize("kind", TABLES)
def test_each_kind_of_table_is_read(kind):
    assert integrate_input(TABLES[kind]) == pytest.approx(2)


UNSUPPORTED_COLUMNS = {
    "complex": (np.array([1, 1j, 1]), "has the type complex128"),
    "complex_cell": ([1, np.complex128(1j), 1], "complex128 '1j' in row 2"),
    "void": (np.zeros(3, "i4,i4"), "has the type"),
    "months": (np.arange(3).astype("timedelta64[M]"), "no fixed length"),
    "text": (["1", "two", "3"], "str 'two' in row 2"),
    "underscore": (["1_0", "2", "3"], "'1_0' in row 1"),
    "interval": (pandas.cut([1, 2, 3], 3), "Interval"),
    "clock_time": ([datetime.time(1)] * 3, "time '01:00:00'"),
    "calendar": ([cftime.Datetime360Day(2020, 2, 30)] * 3, "Datetime360Day"),
    "nested": (make_object_array([1], [2], [3]), "list '[1]'"),
    "overflow": ([1, None, 10**400], "in row 3"),
    "huge_integer": ([1, 2, 10**400], "in row 3"),
    "mixed": ([0, np.timedelta64(1, "D"), 2], "mixes durations and numbers"),
    "matrix": (np.ones((3, 1)), "has the shape (3, 1)"),
}


@pytest.mark.parametrize("kind", UNSUPPORTED_COLUMNS)
def test_unsupported_columns_are_rejected_by_name(kind, decay):
    column, reason = UNSUPPORTED_COLUMNS[kind]
    decay["likelihood"] = {"y": "normal(u, 0.1)"}
    valid_column = [0, 1, 2]
    for name, run_command in {
        "f": lambda: integrate_input({"time": valid_column, "f": column, "other": valid_column}),
        "time": lambda: integrate_input({"time": column, "f": valid_column}),
        "K": lambda: plume.solve(decay, table={"K": column, "u": valid_column}),
        "initial_u": lambda: plume.solve(decay, table={"k": valid_column, "initial_u": column}),
        "y": lambda: plume.infer(decay, data={"t": valid_column, "y": column}),
    }.items():
        with pytest.raises(plume.InputError, match=f"column '{name}' .*{re.escape(reason)}"):
            run_command()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"k": np.ma.masked_equal([1, -999], -999)}, "2:1: the column 'k' has no value"),
        ({"k": DAYS}, "the column 'k' has dates"),
        (pandas.DataFrame({"k": [1], "u": [1]}).set_index("k"), "'k' is the index"),
        (xarray.Dataset({"k": ("a", [1]), "u": ("b", [1])}), "'k' and 'u' have different dim"),
    ],
)
def test_invalid_sweeps_are_rejected(decay, table, message):
    with pytest.raises(plume.InputError, match=message):
        plume.solve(decay, table=table)


def test_durations_and_dates_in_a_problem_are_days(decay):
    decay["time"]["save"] = np.array([12, 36], "timedelta64[h]").astype("timedelta64[ns]")
    np.testing.assert_array_equal(plume.solve(decay, realisations=2).time, [0.5, 1.5])
    # From the second day, f(t) = 1 + t.
    problem = INTEGRAL | {"time": {"span": [0, 1], "origin": np.datetime64("2020-02-29", "ns")}}
    result = plume.solve(problem, inputs={"f": {"date": DAYS, "f": [0, 1, 2]}}, realisations=2)
    assert float(result.u[0, -1]) == pytest.approx(1.5)


def test_dates_are_rejected_as_the_values_of_an_input():
    with pytest.raises(plume.InputError, match="the column 'f' contains dates"):
        integrate_input({"time": [0, 1, 2], "f": DAYS})
