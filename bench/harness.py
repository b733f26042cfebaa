"""Timing helpers shared by the Python benchmarks. Import this module before JAX."""

import os
import pathlib
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

CORE_COUNT = len(os.sched_getaffinity(0))
os.environ["XLA_FLAGS"] = f"--xla_force_host_platform_device_count={CORE_COUNT}"
os.environ["JAX_ENABLE_X64"] = "1"

EXAMPLES = pathlib.Path(__file__).parent.parent / "examples"


def measure_min_seconds(
    function: Callable[[], object], round_count: int = 3, is_warm: bool = False
) -> float:
    """Returns the minimum time in seconds. Makes an untimed warm-up call unless `is_warm`."""
    if not is_warm:
        function()
    times = []
    for _ in range(round_count):
        start_time = time.perf_counter()
        function()
        times.append(time.perf_counter() - start_time)
    return min(times)


def run_plume(command: str, problem: str | pathlib.Path, *options: str) -> list[dict[str, str]]:
    """Runs plume from the build directory sys.argv[1]. `problem` is a path or TOML text.

    Returns the rows of its summary.
    """
    with tempfile.TemporaryDirectory() as directory_name:
        directory = pathlib.Path(directory_name)
        if isinstance(problem, str):
            (directory / "problem.toml").write_text(problem)
            problem = directory / "problem.toml"
        program = pathlib.Path(sys.argv[1]) / "plume"
        argv = [program, command, problem, "--device=cpu", "-q", "-o", directory / "summary.csv"]
        subprocess.run([*map(str, argv), *options], check=True, capture_output=True)
        header, *rows = (directory / "summary.csv").read_text().splitlines()
    return [dict(zip(header.split(","), row.split(","), strict=True)) for row in rows]
