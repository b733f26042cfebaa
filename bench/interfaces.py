"""Times each feature through C++, Python and the CLI, on problems not in the tests or examples."""

import functools
import pathlib
import subprocess
import sys
import tempfile

from harness import measure_min_seconds

import plume

GOODWIN = """parameters = {a = 'uniform(1, 2)', b = 'uniform(0.08, 0.12)', c = 'normal(1, 0.05)'}
initial = {m = 0.1, p = 0.2, r = 2}
equations = {m = 'a/(1 + r^10) - b*m', p = 'c*m - b*p', r = 'p - b*r'}
time.span = [0, 100]
"""
HUTCHINSON = """parameters.lag = 'uniform(1, 2)'
history.n = 0.5
equations.n = 'n*(1 - n(t - lag))'
time.span = [0, 40]
"""
COMBUSTION = """parameters.size = 'loguniform(1e-6, 1e-5)'
initial.r = 'size'
equations.r = 'r^2 - r^3'
time.span = [0, 2e6]
"""
ALLEN_CAHN = """space.x = {span = [0, '2*pi'], points = 128, boundary = 'periodic'}
parameters.width = 'uniform(0.05, 0.1)'
initial.u = '0.3*sin(x) + 0.1*cos(3*x)'
equations.u = 'width*diff(u, x, 2) + u - u^3'
time = {span = [0, 5], save = 11}
"""
GROWTH = """parameters = {r = 'lognormal(-1, 1)', K = 'lognormal(2, 1)', noise = 'lognormal(-2, 1)'}
initial.n = 1
equations.n = 'r*n*(1 - n/K)'
time.span = [0, 10]
data.file = 'growth.csv'
likelihood.y = 'normal(n, noise)'
"""
GROWTH_CSV = "t,y\n1,1.6\n2,2.2\n3,3.4\n4,4.4\n5,5.9\n6,6.8\n8,8.7\n10,9.4\n"

CASES = [
    *(
        (f"{name}, {member_count}", "solve", f"{text}solver.realisations = {member_count}")
        for name, text, large_count in (
            ("ODE", GOODWIN, 100_000),
            ("Delay", HUTCHINSON, 100_000),
            ("Stiff", COMBUSTION, 100_000),
            ("PDE", ALLEN_CAHN, 10_000),
        )
        for member_count in (100, large_count)
    ),
    ("Expansion", "pce", GOODWIN),
    ("Inference", "infer", GROWTH),
]

if __name__ == "__main__":
    build_directory = pathlib.Path(sys.argv[1])
    print(f"{'Milliseconds':<16}{'C++':>9}{'Python':>9}{'command':>9}")
    with tempfile.TemporaryDirectory() as directory:
        file = pathlib.Path(directory) / "problem.toml"
        file.with_name("growth.csv").write_text(GROWTH_CSV)
        for name, command, text in CASES:
            file.write_text(text)
            round_count = 30 if name.endswith(" 100") else 4
            cpp_seconds = subprocess.check_output(
                [build_directory / "bench/api_call_timing", command, file, str(round_count)]
            )
            call_python_api = functools.partial(
                getattr(plume, command), file, device="cpu", progress=False
            )
            argv = [
                str(build_directory / "plume"),
                command,
                str(file),
                "--device=cpu",
                "-q",
                f"-o{directory}/out.nc",
            ]
            times = [
                measure_min_seconds(function, round_count)
                for function in (call_python_api, functools.partial(subprocess.check_call, argv))
            ]
            print(f"{name:<16}" + "".join(f"{1e3 * s:9.1f}" for s in (float(cpp_seconds), *times)))
