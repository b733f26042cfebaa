"""Compares Plume with other solvers at equal error, and plots the work-precision diagram.

Run it on one core. Arguments: the build directory, then optional indices into COMPARISONS.
"""

import dataclasses
import pathlib
import sys

from work_precision import (
    FITZHUGH_NAGUMO,
    KURAMOTO,
    LORENZ,
    LORENZ_96,
    BenchmarkProblem,
    Solver,
    WorkPrecisionCurve,
    interpolate_seconds,
    measure_curve,
)

# isort: split
from matplotlib.figure import Figure
from solver_configurations import (
    configure_diffrax,
    configure_heyoka,
    configure_plume,
    configure_probdiffeq,
    configure_rodeo,
)

GENERAL_SOLVERS: list[Solver] = [configure_plume, configure_heyoka, configure_diffrax]
COMPARISONS: list[tuple[BenchmarkProblem, list[Solver]]] = [
    (FITZHUGH_NAGUMO, GENERAL_SOLVERS),
    (LORENZ, [configure_plume, configure_probdiffeq, configure_rodeo]),
    (dataclasses.replace(FITZHUGH_NAGUMO, member_count=128), GENERAL_SOLVERS),
    (KURAMOTO, GENERAL_SOLVERS),
    (LORENZ_96, GENERAL_SOLVERS),
]
PLOTTED_COUNT = 2


def compare_solvers(
    benchmark: BenchmarkProblem, solvers: list[Solver], min_error: float
) -> dict[str, WorkPrecisionCurve]:
    print(f"{benchmark.name}, {benchmark.member_count} members, error {benchmark.target_error:.0e}")
    reference = next(configure_heyoka(benchmark))[1](1e-16)()
    curves = {}
    plume_seconds = 0.0
    for solver in solvers:
        curves_by_label = {
            label: measure_curve(make_run, reference, min_error)
            for label, make_run in solver(benchmark)
        }
        min_seconds, label = min(
            (interpolate_seconds(curve, benchmark.target_error), label)
            for label, curve in curves_by_label.items()
        )
        plume_seconds = plume_seconds or min_seconds
        name = f"{solver.__name__.removeprefix('configure_')}, {label}"
        print(f"  {name:<28}{1e6 * min_seconds:9.2f} us each{min_seconds / plume_seconds:9.2f}x")
        curves[name] = curves_by_label[label]
    return curves


if __name__ == "__main__":
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    panels = figure.subplots(1, PLOTTED_COUNT)
    for index in map(int, sys.argv[2:]) if sys.argv[2:] else range(len(COMPARISONS)):
        benchmark, solvers = COMPARISONS[index]
        curves = compare_solvers(
            benchmark,
            solvers,
            benchmark.target_error / 10 if index < PLOTTED_COUNT else benchmark.target_error,
        )
        if index >= PLOTTED_COUNT:
            continue
        for name, curve in curves.items():
            errors, seconds = zip(*curve, strict=True)
            panels[index].loglog(errors, [1e6 * s for s in seconds], "o-", label=name)
        panels[index].set(title=benchmark.name, xlabel="error", ylabel="microseconds per member")
        panels[index].legend(loc="upper center", bbox_to_anchor=(0.5, -0.2))
    figure.savefig(pathlib.Path(sys.argv[1]) / "work-precision.png", dpi=110)
