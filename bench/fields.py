"""Ensembles of two PDEs, compared with a batched pseudo-spectral ETDRK4 solver in JAX.

Both have the same grid and de-aliasing, and each uses the minimum step count whose error,
relative to a 2000-step solve on that grid, is within target_error. Plume's time is that of the
whole command, including its pilot, draws and statistics.
"""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from harness import CORE_COUNT, measure_min_seconds, run_plume

# isort: split
import jax
import jax.numpy as jnp
import numpy as np


@dataclass
class SpectralProblem:
    initial_modes: Any
    linear_rate: Any
    compute_nonlinear_term: Callable[[Any], Any]
    to_grid: Callable[[Any], Any]


def make_kuramoto_sivashinsky(point_count: int) -> SpectralProblem:
    x = 32 * np.pi * np.arange(point_count) / point_count
    k = np.arange((point_count - 1) // 3 + 1) / 16

    def to_grid(v: Any) -> Any:
        return jnp.fft.irfft(v, point_count)

    def compute_nonlinear_term(v: Any) -> Any:
        return -0.5j * k * jnp.fft.rfft(to_grid(v) ** 2)[: len(k)]

    initial_modes = np.fft.rfft(np.cos(x / 16) * (1 + np.sin(x / 16)))[: len(k)]
    return SpectralProblem(initial_modes, k**2 - k**4, compute_nonlinear_term, to_grid)


def make_navier_stokes(point_count: int) -> SpectralProblem:
    x, y = np.meshgrid(*2 * [2 * np.pi * np.arange(point_count) / point_count], indexing="ij")
    max_wavenumber = (point_count - 1) // 3
    kx, ky = (
        np.fft.fftfreq(point_count, 1 / point_count)[:, None],
        np.arange(max_wavenumber + 1)[None, :],
    )
    dealias_mask, k_squared = abs(kx) <= max_wavenumber, kx**2 + ky**2
    inverse_laplacian = -1 / np.where(k_squared > 0, k_squared, np.inf)

    def to_grid(v: Any) -> Any:
        return jnp.fft.irfft(jnp.fft.ifft(v, axis=-2), point_count)

    def to_modes(w: Any) -> Any:
        return dealias_mask * jnp.fft.fft(jnp.fft.rfft(w)[:, : max_wavenumber + 1], axis=0)

    def compute_nonlinear_term(v: Any) -> Any:
        stream_y, stream_x, w_x, w_y = (
            to_grid(1j * s * v) for s in (ky * inverse_laplacian, kx * inverse_laplacian, kx, ky)
        )
        return to_modes(stream_x * w_y - stream_y * w_x)

    initial_modes = to_modes(np.sin(x) * np.cos(2 * y) + 0.5 * np.cos(3 * x + y) + 0.5 * np.sin(y))
    return SpectralProblem(initial_modes, -1e-3 * k_squared, compute_nonlinear_term, to_grid)


def make_etdrk4_solver(
    problem: SpectralProblem, end_time: float, step_count: int
) -> Callable[[Any], Any]:
    """Cox and Matthews's method, with weights from a contour integral."""
    h = end_time / step_count
    z = h * problem.linear_rate[..., None] + np.exp(1j * np.pi * (np.arange(32) + 0.5) / 32)
    e = np.exp(z)
    half_weight, first_weight, middle_weight, last_weight = (
        h * weight.mean(-1).real
        for weight in (
            (np.exp(z / 2) - 1) / z,
            (e * (4 - 3 * z + z**2) - 4 - z) / z**3,
            (e * (z - 2) + 2 + z) / z**3,
            (e * (4 - z) - 4 - 3 * z - z**2) / z**3,
        )
    )
    half_propagator = np.exp(h * problem.linear_rate / 2)

    def take_step(_: int, v: Any) -> Any:
        nonlinear_v = problem.compute_nonlinear_term(v)
        a = half_propagator * v + half_weight * nonlinear_v
        nonlinear_a = problem.compute_nonlinear_term(a)
        nonlinear_b = problem.compute_nonlinear_term(
            half_propagator * v + half_weight * nonlinear_a
        )
        nonlinear_c = problem.compute_nonlinear_term(
            half_propagator * a + half_weight * (2 * nonlinear_b - nonlinear_v)
        )
        return (
            half_propagator**2 * v
            + first_weight * nonlinear_v
            + 2 * middle_weight * (nonlinear_a + nonlinear_b)
            + last_weight * nonlinear_c
        )

    return lambda v: problem.to_grid(jax.lax.fori_loop(0, step_count, take_step, v))


KURAMOTO_SIVASHINSKY = """space.x = {{span = [0, '32*pi'], points = {}, boundary = 'periodic'}}
initial.u = 'cos(x/16)*(1 + sin(x/16))'
equations.u = '-u*diff(u, x) - diff(u, x, 2) - diff(u, x, 4)'
time = {{span = [0, {}], save = 1}}"""

NAVIER_STOKES = """space.x = {{span = [0, '2*pi'], points = {0}, boundary = 'periodic'}}
space.y = {{span = [0, '2*pi'], points = {0}, boundary = 'periodic'}}
initial.w = 'sin(x)*cos(2*y) + 0.5*cos(3*x + y) + 0.5*sin(y)'
definitions.s = 'inverse_laplacian(w)'
equations.w = '1e-3*laplacian(w) - diff(s, y)*diff(w, x) + diff(s, x)*diff(w, y)'
time = {{span = [0, {1}], save = 1}}"""


def find_min_step_count(
    compute_error: Callable[[int], float], target_error: float, step_count: int
) -> int:
    while not compute_error(step_count) <= target_error:
        step_count += step_count // 6 + 1
        if step_count > 2000:
            raise RuntimeError(f"target_error = {target_error} is not reached within 2000 steps")
    return step_count


def compare_solvers(
    make_problem: Callable[[int], SpectralProblem],
    toml_template: str,
    point_count: int,
    end_time: float,
    target_error: float,
    member_count: int,
) -> None:
    problem, toml = make_problem(point_count), toml_template.format(point_count, end_time)
    reference = np.ravel(make_etdrk4_solver(problem, end_time, 2000)(problem.initial_modes))

    def compute_error(values: Any) -> float:
        return float(np.sqrt(np.mean((np.ravel(values) - reference) ** 2) / np.mean(reference**2)))

    def compute_plume_error(step_count: int) -> float:
        try:
            rows = run_plume(
                "solve", f"{toml}\nsolver.error_bars = false", f"--steps={step_count}", "-n1"
            )
        except subprocess.CalledProcessError:
            return np.inf  # unstable
        return compute_error([float(row["mean"]) for row in rows])

    jax_step_count = find_min_step_count(
        lambda step_count: compute_error(
            make_etdrk4_solver(problem, end_time, step_count)(problem.initial_modes)
        ),
        target_error,
        4,
    )
    plume_step_count = find_min_step_count(
        compute_plume_error, target_error, 3 * jax_step_count // 2
    )
    plume_seconds = (
        measure_min_seconds(
            lambda: run_plume("solve", toml, f"--steps={plume_step_count}", f"-n{member_count}"), 2
        )
        / member_count
    )
    solve_batch = jax.pmap(jax.vmap(make_etdrk4_solver(problem, end_time, jax_step_count)))

    def measure_jax_seconds(batch_size: int) -> float:
        initial_batch = np.broadcast_to(
            problem.initial_modes, (CORE_COUNT, batch_size, *problem.initial_modes.shape)
        )
        return measure_min_seconds(lambda: solve_batch(initial_batch).block_until_ready(), 2) / (
            CORE_COUNT * batch_size
        )

    jax_seconds = min(
        measure_jax_seconds(batch_size)
        for batch_size in (member_count // 2048, member_count // 512, member_count // 128)
    )
    print(
        f"  {make_problem.__name__.removeprefix('make_')}, {point_count} points per axis, "
        f"t = {end_time}, error {target_error:.0e}: "
        f"Plume {1e3 * plume_seconds:.3f} ms in {plume_step_count} steps, "
        f"JAX {1e3 * jax_seconds:.3f} ms in {jax_step_count}; "
        f"{jax_seconds / plume_seconds:.1f} times faster"
    )


if __name__ == "__main__":
    print(f"Time per realisation, on {CORE_COUNT} cores")
    compare_solvers(make_kuramoto_sivashinsky, KURAMOTO_SIVASHINSKY, 128, 30, 2e-3, 32768)
    compare_solvers(make_kuramoto_sivashinsky, KURAMOTO_SIVASHINSKY, 256, 30, 1e-5, 16384)
    compare_solvers(make_navier_stokes, NAVIER_STOKES, 64, 1.5, 1e-3, 4096)
    compare_solvers(make_navier_stokes, NAVIER_STOKES, 64, 10, 1e-4, 2048)
