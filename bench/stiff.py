"""10,000 members of Robertson's problem, compared with SUNDIALS CVODE and diffrax's Kvaerno5.

Each solver uses the largest tolerance at which the RMS relative error of the final states is within
TARGET_ERROR. Plume's error includes its random draws, and its time is that of the whole command.
"""

import pathlib
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from harness import CORE_COUNT, measure_min_seconds, run_plume

# isort: split
import diffrax
import jax
import jax.numpy as jnp
import numpy as np
import optimistix

END_TIME, TARGET_ERROR = 1e5, 1e-6
RATES = np.array([0.04, 3e7, 1e4]) * np.random.default_rng(1).uniform(0.5, 2, (10_000, 3))
PROBLEM = f"""parameters = {{k1 = 1, k2 = 1, k3 = 1}}
initial = {{a = 1, b = 0, c = 0}}
equations = {{a = 'k3*b*c - k1*a', b = 'k1*a - k2*b^2 - k3*b*c', c = 'k2*b^2'}}
time = {{span = [0, {END_TIME}], save = 1}}"""

# Maps (rates, tolerance, is_timed) to the final states and the elapsed seconds.
Solver = Callable[[Any, float, bool], tuple[Any, float]]


def solve_with_cvode(rates: Any, tolerance: float, _: bool) -> tuple[Any, float]:
    program = pathlib.Path(sys.argv[1]) / "bench/cvode"
    text = "\n".join(" ".join(map(str, row)) for row in rates)
    argv = [str(program), str(END_TIME), str(tolerance)]
    output = subprocess.run(argv, input=text, text=True, capture_output=True, check=True).stdout
    seconds, *rows = output.splitlines()
    return np.loadtxt(rows), float(seconds)


def solve_with_plume(rates: Any, tolerance: float, is_timed: bool) -> tuple[Any, float]:
    with tempfile.TemporaryDirectory() as directory:
        np.savetxt(f"{directory}/rates.csv", rates, delimiter=",", header="k1,k2,k3")
        options = [
            f"--table={directory}/rates.csv",
            f"--tolerance={tolerance}",
            f"-o{directory}/y.npy",
        ]
        seconds = measure_min_seconds(
            lambda: run_plume("solve", PROBLEM, *options), 3 if is_timed else 1
        )
        return np.load(f"{directory}/y.npy")[:, 0], seconds


def solve_member_with_diffrax(k: Any, tolerance: Any) -> Any:
    def compute_derivative(_: Any, y: Any, __: Any) -> Any:
        da_dt, dc_dt = k[2] * y[1] * y[2] - k[0] * y[0], k[1] * y[1] ** 2
        return jnp.stack([da_dt, -da_dt - dc_dt, dc_dt])

    # Full Newton iteration takes a tenth of the steps of the default chord method.
    newton = diffrax.with_stepsize_controller_tols(optimistix.Newton)()
    return diffrax.diffeqsolve(
        diffrax.ODETerm(compute_derivative),
        diffrax.Kvaerno5(root_finder=newton),
        0,
        END_TIME,
        1e-5,
        jnp.array([1.0, 0, 0]),
        stepsize_controller=diffrax.PIDController(rtol=tolerance, atol=1e-3 * tolerance),
        adjoint=diffrax.ForwardMode(),
        max_steps=1000,
        throw=False,
    ).ys[0]


solve_batch_with_diffrax = jax.jit(jax.vmap(solve_member_with_diffrax, (0, None)))


def solve_with_diffrax(rates: Any, tolerance: float, is_timed: bool) -> tuple[Any, float]:
    def solve_batches() -> Any:
        batches = np.array_split(rates, max(CORE_COUNT, len(rates) // 250))
        with ThreadPoolExecutor(CORE_COUNT) as pool:
            return np.vstack(
                list(
                    pool.map(
                        lambda batch: np.array(solve_batch_with_diffrax(batch, tolerance)), batches
                    )
                )
            )

    return solve_batches(), measure_min_seconds(solve_batches, 1) if is_timed else 0


def measure_solver(solver: Solver, reference: Any) -> float:
    tolerance = 1e-3
    while (
        not np.sqrt(np.mean((solver(RATES[:200], tolerance, False)[0] / reference - 1) ** 2))
        <= TARGET_ERROR
    ):
        tolerance /= 1.5
        if tolerance < 1e-12:
            raise RuntimeError(f"error {TARGET_ERROR} is not reached at any tolerance above 1e-12")
    seconds = solver(RATES, tolerance, True)[1]
    name = solver.__name__.removeprefix("solve_with_")
    print(f"  {name}: {seconds:.3f} s at the tolerance {tolerance:.1e}")
    return seconds


if __name__ == "__main__":
    print(
        f"Robertson to t = {END_TIME:.0e}, {len(RATES)} members, "
        f"error {TARGET_ERROR:.0e}, {CORE_COUNT} cores"
    )
    reference = solve_with_cvode(RATES[:200], 1e-13, False)[0]
    plume_seconds, *other_seconds = (
        measure_solver(solver, reference)
        for solver in (solve_with_plume, solve_with_cvode, solve_with_diffrax)
    )
    print(
        f"  Plume is {other_seconds[0] / plume_seconds:.0f} and "
        f"{other_seconds[1] / plume_seconds:.0f} times faster"
    )
