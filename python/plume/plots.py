"""Plots of results. The executable embeds this file, so it must not import from plume."""

import argparse
import itertools
import math
import os
import pathlib
import sys
import tempfile
from collections.abc import Callable, Sequence
from typing import Any

try:
    import matplotlib
    import numpy as np
    import xarray
    from matplotlib.figure import Figure
except ImportError as import_error:
    if __name__ != "__main__":
        raise
    print(
        f"plume: plotting requires matplotlib, xarray and netCDF4 for {sys.executable}, and "
        f"{import_error.name} is missing; install them, or set PLUME_PYTHON to another Python",
        file=sys.stderr,
    )
    sys.exit(2)

PRIMARY_COLOUR, TRAJECTORY_COLOUR, DATA_COLOUR = "#1f5fa8", "#15304f", "#d1495b"
BAND_STYLE: dict[str, Any] = {"color": PRIMARY_COLOUR, "alpha": 0.2, "linewidth": 0}
MAX_PANELS = 12
STYLE: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


class ResultReader:
    """Reads the groups of a result from a .nc file, a Dataset or a DataTree."""

    def __init__(self, source: Any) -> None:
        self.source = source
        self.is_file = isinstance(source, str | os.PathLike)
        if self.is_file and not pathlib.Path(source).is_file():
            raise ValueError(f"cannot read '{source}': no such file")
        root = self.get_group(None)
        self.command = (
            (source if not self.is_file else root).attrs.get("command")
            if root is not None
            else None
        )
        if self.command is None:
            raise ValueError(
                "result must be the return value of solve, pce or infer, or its .nc file"
            )
        self.summary = root if self.command == "pce" else self.get_group("plume")
        self.trajectories = self.get_group("predictions") if self.command == "infer" else root

    def get_group(self, name: str | None) -> Any:
        if not self.is_file:
            if isinstance(self.source, xarray.Dataset) or name is None:
                return self.source if hasattr(self.source, "attrs") else None
            child = getattr(self.source, "children", {}).get(name)
            return None if child is None else child.to_dataset()
        try:
            return xarray.open_dataset(
                pathlib.Path(self.source).resolve(), group=name, engine="netcdf4"
            )
        except OSError:
            return None

    def get_statistic(self, name: str) -> Any:
        """Returns a (time, variable) array. Its name has a _ suffix if a user variable collides."""
        while self.summary[name].dims != ("time", "variable"):
            name += "_"
        return self.summary[name]

    def get_field_indices(self) -> dict[str, Any]:
        """Maps each field name to the indices of its grid points on the `variable` dimension."""
        names = [str(name).partition("(") for name in self.get_statistic("mean")["variable"].values]
        field_names = np.array([name if bracket else "" for name, bracket, _ in names])
        return {
            str(name): np.flatnonzero(field_names == name)
            for name in dict.fromkeys(field_names)
            if name
        }

    def get_scalar_names(self) -> list[str]:
        return [
            str(name) for name in self.get_statistic("mean")["variable"].values if "(" not in name
        ]

    def get_trajectories(self, name: str, max_count: int) -> Any:
        """Returns up to `max_count` trajectories of the variable `name`, as (member, time)."""
        array_name, _, subscripts = name.partition("[")
        if self.command == "pce" or array_name not in self.trajectories:
            return np.empty((0, self.summary.sizes["time"]))
        values = self.trajectories[array_name]
        if subscripts:
            values = values.sel(
                dict(
                    zip(
                        values.dims[values.dims.index("time") + 1 :],
                        map(int, subscripts[:-1].split(",")),
                        strict=True,
                    )
                )
            )
        if self.command == "solve":
            return values[:max_count].values
        rows = values.values.reshape(-1, values.sizes["time"])
        return rows[:: max(1, len(rows) // max_count)][:max_count]


def select_variables(
    selected_variables: Sequence[str] | None, available_variables: Sequence[str]
) -> list[str]:
    for name in selected_variables or ():
        if name not in available_variables:
            raise ValueError(
                f"unknown variable '{name}'; the choices are {', '.join(available_variables[:20])}"
            )
    if not available_variables:
        raise ValueError("the result has no variables for this kind of plot")
    return list(selected_variables or available_variables[:MAX_PANELS])


def create_panels(figure: Figure, panel_count: int, times: Any = None) -> list[Any]:
    column_count = 1 if panel_count <= 4 else 2 if panel_count <= 8 else 3
    row_count = math.ceil(panel_count / column_count)
    figure.set_size_inches(4 + 4 * column_count, 1 + 1.9 * row_count)
    axes = [figure.add_subplot(row_count, column_count, i + 1) for i in range(panel_count)]
    for axis in axes[-column_count:]:
        axis.set_xlabel("time")
    # Use a logarithmic axis if `times` is logarithmically spaced.
    if (
        times is not None
        and len(times) > 2
        and times.min() > 0
        and np.median(times) < times.max() / 30
    ):
        for axis in axes:
            axis.set_xscale("log")
            axis.xaxis.set_major_formatter("{x:g}")  # the default formatter requires mathtext
            axis.xaxis.set_minor_formatter("")
    return axes


def plot_bands(
    figure: Figure, result: ResultReader, selected_variables: Sequence[str] | None
) -> None:
    names = select_variables(selected_variables, result.get_scalar_names())
    times = result.summary["time"].values
    axes = create_panels(figure, len(names), times)
    for axis, name in zip(axes, names, strict=True):
        lower_quantile, median, upper_quantile = (
            result.get_statistic(q).sel(variable=name) for q in ("q2.5", "q50", "q97.5")
        )
        axis.fill_between(times, lower_quantile, upper_quantile, label="95% band", **BAND_STYLE)
        trajectories = result.get_trajectories(name, 12)
        for i, trajectory in enumerate(trajectories):
            axis.plot(
                times,
                trajectory,
                color=TRAJECTORY_COLOUR,
                alpha=0.3,
                linewidth=0.5,
                label=None if i else "realisations",
            )
        axis.plot(times, median, color=PRIMARY_COLOUR, linewidth=1.3, label="median")
        axis.set_ylabel(name)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="upper center", ncols=3, frameon=False)


def plot_phase(
    figure: Figure, result: ResultReader, selected_variables: Sequence[str] | None
) -> None:
    names = select_variables(selected_variables, result.get_scalar_names())
    if len(names) < 2 or (selected_variables and len(names) > 2):
        raise ValueError(f"a phase portrait requires two variables; got {len(names)}")
    x_values, y_values = (result.get_trajectories(name, 2000) for name in names[:2])
    if len(x_values) == 0:
        raise ValueError("a phase portrait requires trajectories, and this result has none")
    figure.set_size_inches(6.5, 6)
    axis = figure.add_subplot()
    axis.plot(x_values[:30].T, y_values[:30].T, color=PRIMARY_COLOUR, alpha=0.25, linewidth=0.5)
    axis.plot(
        x_values[:, -1], y_values[:, -1], ".", color=DATA_COLOUR, markersize=2.5, label="at the end"
    )
    axis.plot(
        x_values[:, 0], y_values[:, 0], ".", color="black", markersize=5, label="at the start"
    )
    axis.set(xlabel=names[0], ylabel=names[1])
    axis.legend(frameon=False)


def plot_field(
    figure: Figure, result: ResultReader, selected_variables: Sequence[str] | None
) -> None:
    field_indices = result.get_field_indices()
    names = select_variables(selected_variables, list(field_indices))
    times = result.summary["time"].values
    figure.set_size_inches(13, 0.4 + 3.6 * len(names))
    for row, name in zip(figure.subplots(len(names), 3, squeeze=False), names, strict=True):
        coordinates = {
            str(key).removesuffix("_of_variable"): np.unique(value.values[field_indices[name]])
            for key, value in result.summary.items()
            if str(key).endswith("_of_variable")
        }
        shape = [len(times), *map(len, coordinates.values())]
        panel_data = {
            title: result.get_statistic(title).values[:, field_indices[name]].reshape(shape)
            for title in ("mean", "sd")
        }
        if result.command != "pce" and name in result.trajectories:
            first_realisation = result.trajectories[name][
                (0,) * result.trajectories[name].dims.index("time")
            ]
            panel_data = {"one realisation": first_realisation.values, **panel_data}
        else:
            row[2].remove()
        (x_name, x), (y_name, y) = (
            coordinates.items()
            if len(coordinates) == 2
            else [*coordinates.items(), ("time", times)]
        )
        for axis, (title, values) in zip(row, panel_data.items(), strict=False):
            image = values[-1].T if len(coordinates) == 2 else values
            is_signed = np.nanmin(image) < -0.1 * np.nanmax(image)
            max_magnitude = np.nanmax(abs(image))
            colour_options = (
                {"cmap": "RdBu_r", "vmin": -max_magnitude, "vmax": max_magnitude}
                if is_signed
                else {"cmap": "viridis"}
            )
            figure.colorbar(
                axis.pcolormesh(x, y, image, shading="nearest", rasterized=True, **colour_options)
            )
            time_suffix = f" at time {times[-1]:g}" if len(coordinates) == 2 else ""
            axis.set(xlabel=x_name, ylabel=y_name, title=f"{name}: {title}{time_suffix}")


def plot_sobol(
    figure: Figure, result: ResultReader, selected_variables: Sequence[str] | None
) -> None:
    if result.command != "pce":
        raise ValueError(f"Sobol indices require a result of pce, not of {result.command}")
    summary = result.summary
    names = select_variables(
        selected_variables, result.get_scalar_names() or list(map(str, summary["variable"].values))
    )
    times = summary["time"].values
    axes = create_panels(figure, len(names), times)
    max_total_indices = summary["ST"].sel(variable=names).fillna(0).max(("time", "variable")).values
    marker = "o" if len(times) < 5 else None
    for axis, name in zip(axes, names, strict=True):
        for colour_index, input_index in enumerate(np.sort(np.argsort(-max_total_indices)[:10])):
            input_indices = summary[["S1", "ST"]].sel(variable=name).isel(input=input_index)
            axis.plot(
                times,
                input_indices["ST"],
                color=f"C{colour_index}",
                marker=marker,
                label=str(input_indices["input"].values),
            )
            axis.plot(
                times,
                input_indices["S1"],
                color=f"C{colour_index}",
                marker=marker,
                linestyle=":",
                fillstyle="none",
            )
        axis.set(ylabel=f"share of {name}", ylim=(-0.03, 1.03))
    handles, labels = axes[0].get_legend_handles_labels()
    figure.legend(
        handles,
        labels,
        loc="upper center",
        ncols=10,
        frameon=False,
        title="total (solid) and first-order (dotted) indices",
    )


def plot_pairs(
    figure: Figure, result: ResultReader, selected_variables: Sequence[str] | None
) -> None:
    if result.command != "infer":
        raise ValueError(f"posterior pairs require a result of infer, not of {result.command}")
    draws = {}
    for name, values in result.get_group("posterior").items():
        for subscripts in itertools.product(*(values[axis].values for axis in values.dims[2:])):
            label = f"{name}[{','.join(map(str, subscripts))}]" if subscripts else name
            draws[label] = values.sel(
                dict(zip(values.dims[2:], subscripts, strict=True))
            ).values.ravel()
    names = select_variables(selected_variables, list(draws))
    figure.set_size_inches(2 + 1.3 * len(names), 1.7 + 1.3 * len(names))
    grid = figure.subplots(len(names), len(names), sharex="col", squeeze=False)
    for (row_index, y_name), (column_index, x_name) in itertools.product(
        enumerate(names), repeat=2
    ):
        axis = grid[row_index, column_index]
        if column_index > row_index:
            axis.remove()
            continue
        if column_index == row_index:
            axis.hist(draws[y_name], bins=60, color=PRIMARY_COLOUR)
            axis.set_yticks([])
        else:
            stride = max(1, len(draws[y_name]) // 3000)
            axis.plot(
                draws[x_name][::stride],
                draws[y_name][::stride],
                ".",
                color=PRIMARY_COLOUR,
                markersize=1.5,
                alpha=0.25,
                rasterized=True,
            )
            axis.set_ylabel(y_name if column_index == 0 else "")
        axis.tick_params(labelleft=column_index == 0, labelsize=7)
        axis.set_xlabel(x_name if row_index == len(names) - 1 else "")


def plot_predictive(
    figure: Figure, result: ResultReader, selected_variables: Sequence[str] | None
) -> None:
    observed_data = result.get_group("observed_data") if result.command == "infer" else None
    if observed_data is None:
        raise ValueError(
            f"a predictive check requires a result of infer, with data; this {result.command} "
            "result has no observed_data group"
        )
    simulated_data = result.get_group("posterior_predictive")
    names = select_variables(
        selected_variables, [str(name) for name in observed_data if name in simulated_data]
    )
    axes = create_panels(figure, len(names))
    for axis, name in zip(axes, names, strict=True):
        times = observed_data[observed_data[name].dims[0]].values
        lower_quantile, median, upper_quantile = np.nanquantile(
            simulated_data[name].values, [0.025, 0.5, 0.975], axis=(0, 1)
        )
        if len(np.unique(times)) == len(times) > 3:
            axis.fill_between(
                times, lower_quantile, upper_quantile, label="95% of simulated data", **BAND_STYLE
            )
            axis.plot(times, median, color=PRIMARY_COLOUR, label="median")
        else:
            axis.vlines(
                times,
                lower_quantile,
                upper_quantile,
                color=PRIMARY_COLOUR,
                alpha=0.4,
                linewidth=3,
                label="95% of simulated data",
            )
        axis.plot(times, observed_data[name], ".", color=DATA_COLOUR, label="data")
        axis.set_ylabel(name)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="upper center", ncols=3, frameon=False)


PLOT_FUNCTIONS: dict[str, Callable[[Figure, ResultReader, Sequence[str] | None], None]] = {
    "bands": plot_bands,
    "phase": plot_phase,
    "field": plot_field,
    "sobol": plot_sobol,
    "pairs": plot_pairs,
    "predictive": plot_predictive,
}


def get_default_kind(result: ResultReader, variables: Sequence[str] | None) -> str:
    if result.command == "infer":
        return "pairs"
    if set(variables or result.get_field_indices()) & set(result.get_field_indices()):
        return "field"
    return "sobol" if result.command == "pce" else "bands"


def plot(
    result: Any,
    kind: str | None = None,
    variables: Sequence[str] | None = None,
    output: str | os.PathLike[str] | None = None,
) -> Figure:
    """Draws a result, or its .nc file.

    `kind` is bands, phase, field, sobol, pairs or predictive; the default depends on the result.
    `output` ends in .png, .svg or .pdf.
    """
    if kind is not None and kind not in PLOT_FUNCTIONS:
        raise ValueError(f"unknown kind '{kind}'; the choices are {', '.join(PLOT_FUNCTIONS)}")
    if output is not None and pathlib.Path(output).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise ValueError(f"unknown format of '{output}'; expected the extension .png, .svg or .pdf")
    reader = ResultReader(result)
    variables = [variables] if isinstance(variables, str) else variables
    with matplotlib.rc_context(STYLE):
        if output is None:
            from matplotlib import pyplot  # only pyplot figures can be displayed

            figure = pyplot.figure()
        else:
            figure = Figure()
        figure.set_layout_engine("constrained")  # before any colour bar is created
        PLOT_FUNCTIONS[kind or get_default_kind(reader, variables)](figure, reader, variables)
        legend_height = (
            0 if not figure.legends else 0.5 if figure.legends[0].get_title().get_text() else 0.3
        )
        figure.set_layout_engine(
            "constrained", rect=(0, 0, 1, 1 - legend_height / figure.get_figheight())
        )
        if output is not None:
            # Writes to a temporary file and renames it, so that the output is atomic.
            target = pathlib.Path(output).resolve()
            with tempfile.TemporaryDirectory(prefix=".plume-", dir=target.parent) as directory:
                figure.savefig(pathlib.Path(directory) / target.name, dpi=120)
                os.replace(pathlib.Path(directory) / target.name, target)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser("plume plot", description="Plot a result")
    parser.add_argument("result", metavar="RESULT", help="a .nc file from solve, pce or infer")
    parser.add_argument("-o", "--output", metavar="FILE", required=True, help=".png, .svg or .pdf")
    parser.add_argument(
        "--kind", choices=list(PLOT_FUNCTIONS), help="default: depends on the result"
    )
    parser.add_argument("--variables", metavar="NAME", nargs="+", help="default: the first twelve")
    arguments = parser.parse_args()
    try:
        plot(arguments.result, arguments.kind, arguments.variables, arguments.output)
    except ValueError as error:
        parser.exit(2, f"plume: {error}\n")
    except OSError as error:
        parser.exit(2, f"plume: cannot write '{arguments.output}': {error.strerror}\n")


if __name__ == "__main__":
    main()
