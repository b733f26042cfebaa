"""The polynomial-chaos figures of docs/performance.md. Argument: the build directory."""

import os
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import chaospy
import numpy as np
from numpy.typing import NDArray

BENCH_DIRECTORY = Path(__file__).parent
THREE_INPUT_PROBLEM = BENCH_DIRECTORY / "sir_three_inputs.toml"


def solve_at_nodes(plume: Path, nodes: NDArray[np.float64]) -> NDArray[np.float64]:
    """Returns the saved values at each node, as (node, value)."""
    with tempfile.TemporaryDirectory() as directory:
        table_path, values_path = Path(directory, "nodes.csv"), Path(directory, "values.npy")
        np.savetxt(table_path, nodes.T, delimiter=",", header="beta,gamma,ill")
        options: list[str | Path] = [
            "--quiet",
            "--table",
            table_path,
            "--trajectories",
            values_path,
        ]
        subprocess.run([plume, "solve", THREE_INPUT_PROBLEM, *options], check=True)
        trajectories: NDArray[np.float64] = np.load(values_path)
    return trajectories.reshape(len(trajectories), -1)


def measure_peak_megabytes(plume: Path) -> float:
    """Peak RSS of `plume pce` on six inputs. GNU time excludes this process's RSS."""
    command: list[str | Path] = [
        plume,
        "pce",
        BENCH_DIRECTORY / "sir_six_inputs.toml",
        "-q",
        "--device=cpu",
    ]
    subprocess.run(command, check=True)
    process = subprocess.run(["time", "-f", "%M", *command], check=True, capture_output=True)
    return int(process.stderr) / 1000


def main(build_directory: Path) -> None:
    output = subprocess.check_output([build_directory / "bench" / "pce_fit", THREE_INPUT_PROBLEM])
    plume_seconds, *expected_statistics = map(float, output.split())

    ranges = [(0.2, 0.24), (0.09, 0.11), (0.005, 0.015)]
    inputs = chaospy.J(*(chaospy.Uniform(low, high) for low, high in ranges))
    nodes, weights = chaospy.generate_quadrature(8, inputs, rule="gaussian")
    values = solve_at_nodes(build_directory / "plume", nodes)
    basis = chaospy.generate_expansion(6, inputs, normed=True)

    weighted_basis = np.ascontiguousarray(basis(*nodes) * weights)
    product_seconds = min(timeit.repeat(lambda: weighted_basis @ values, number=1, repeat=300))

    start_time = time.perf_counter()
    expansion = chaospy.fit_quadrature(basis, nodes, weights, values)
    mean, sd = chaospy.E(expansion, inputs), chaospy.Std(expansion, inputs)
    chaospy_seconds = time.perf_counter() - start_time
    np.testing.assert_allclose([mean[-1], sd[-1]], expected_statistics[:2], rtol=1e-3)

    print(f"SIR, 3 inputs, degree 6, {len(weights)} nodes, {os.cpu_count()} threads")
    print(f"  Plume: fit, moments and indices  {plume_seconds * 1e3:10.2f} ms")
    for label, seconds, digits in (
        ("NumPy: the product alone", product_seconds, 2),
        ("chaospy: fit and moments", chaospy_seconds, 0),
    ):
        ratio = seconds / plume_seconds
        print(f"  {label:<33}{seconds * 1e3:10.{digits}f} ms  {ratio:8.{digits}f}x")
    peak_megabytes = measure_peak_megabytes(build_directory / "plume")
    print(f"6 inputs, degree 4, 15625 nodes: {peak_megabytes:.0f} MB")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
