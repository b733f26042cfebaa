"""Benchmark problems, and the measurement of a solver's time at a given error."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from harness import measure_min_seconds


@dataclass(frozen=True)
class BenchmarkProblem:
    """Each member's parameters are within 10% of `parameters`. Only the final state is saved."""

    name: str
    equations: dict[str, str]
    initial_state: list[float]
    parameters: dict[str, float]
    end_time: float
    member_count: int = 10_000
    target_error: float = 1e-6  # for the root mean square of the errors

    def make_parameter_table(self) -> Any:
        shape = (self.member_count, len(self.parameters))
        return np.random.default_rng(1).uniform(0.9, 1.1, shape) * list(self.parameters.values())

    def evaluate_derivatives(self, math_module: Any, states: Any, parameters: Any) -> list[Any]:
        namespace = {"exp": math_module.exp, "sin": math_module.sin}
        namespace |= zip(self.equations, states, strict=True)
        namespace |= zip(self.parameters, parameters, strict=True)
        return [eval(text, namespace) for text in self.equations.values()]


# Maps a tolerance to a function that returns the final states of all members, or of a prefix.
RunFactory = Callable[[float], Callable[[], Any]]
# Yields the label and factory of each candidate configuration of a solver.
Solver = Callable[[BenchmarkProblem], Iterator[tuple[str, RunFactory]]]
# (error, seconds per member), in order of decreasing tolerance.
WorkPrecisionCurve = list[tuple[float, float]]


def measure_curve(make_run: RunFactory, reference: Any, min_error: float) -> WorkPrecisionCurve:
    curve: WorkPrecisionCurve = []
    for digits in range(3, 14):
        run_solver = make_run(10.0**-digits)
        final_states = np.asarray(run_solver())
        error = float(
            np.sqrt(
                np.mean(np.minimum(abs(final_states - reference[: len(final_states)]), 1e9) ** 2)
            )
        )
        if error < 0.1:
            curve.append(
                (error, measure_min_seconds(run_solver, 3, is_warm=True) / len(final_states))
            )
        if error <= min_error:
            break
    return curve


def interpolate_seconds(curve: WorkPrecisionCurve, target_error: float) -> float:
    """Log-log interpolation between the first point within target_error and its predecessor."""
    for index, (error, _) in enumerate(curve):
        if error <= target_error:
            errors, seconds = np.log(curve[max(index - 1, 0) : index + 1][::-1]).T
            return float(np.exp(np.interp(np.log(target_error), errors, seconds)))
    return np.inf


FITZHUGH_NAGUMO = BenchmarkProblem(
    "FitzHugh-Nagumo",
    {"v": "v - v*v*v/3 - w + I", "w": "(v + a - b*w)/tau"},
    [0, 0],
    {"a": 0.7, "b": 0.8, "tau": 12.5, "I": 0.5},
    200,
)
LORENZ = BenchmarkProblem(
    "Lorenz",
    {"x": "sigma*(y - x)", "y": "x*(rho - z) - y", "z": "x*y - beta*z"},
    [-12, 15, 38],
    {"sigma": 10, "rho": 28, "beta": 8 / 3},
    5,
    member_count=2048,
    target_error=1e-4,
)
COUPLING_TERMS = [" + ".join(f"sin(p{j} - p{i})" for j in range(6) if j != i) for i in range(6)]
KURAMOTO = BenchmarkProblem(
    "Six Kuramoto oscillators",
    {f"p{i}": f"{1 + i / 5}*f + k*({coupling})" for i, coupling in enumerate(COUPLING_TERMS)},
    [0, 1, 2, 3, 4, 5],
    {"f": 1, "k": 0.05},
    30,
    member_count=4096,
)
LORENZ_96 = BenchmarkProblem(
    "Lorenz-96 with 40 states",
    {f"x{i}": f"(x{(i + 1) % 40} - x{(i - 2) % 40})*x{(i - 1) % 40} - x{i} + F" for i in range(40)},
    list(2 + 4 * np.sin(np.arange(40.0) ** 2)),
    {"F": 8},
    2,
    member_count=4096,
)
