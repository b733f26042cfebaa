import subprocess
import sys

import numpy as np
import pytest

import plume


def run_command(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "plume", *map(str, arguments)], capture_output=True, text=True
    )


def test_bands_plot_median_and_trajectories(decay):
    result = plume.solve(decay)
    (axis,) = plume.plot(result).axes
    assert axis.get_ylabel() == "u"
    np.testing.assert_array_equal(axis.lines[0].get_ydata(), result.u[0])
    np.testing.assert_array_equal(axis.lines[-1].get_ydata(), result["q50"][:, 0])


def test_phase_portrait_accepts_array_elements(examples):
    result = plume.solve(examples / "lorenz96.toml", realisations=4)
    line = plume.plot(result, "phase", ["x[2]", "x[5]"]).axes[0].lines[0]
    np.testing.assert_array_equal(line.get_xydata(), result.x[0, :, [1, 4]])


def test_field_is_plotted_over_space_and_time(examples, tmp_path):
    result = plume.solve(examples / "heat.toml", realisations=4)
    axis = plume.plot(result, output=tmp_path / "a.png").axes[0]
    assert (axis.get_xlabel(), axis.get_ylabel()) == ("x", "time")
    np.testing.assert_array_equal(axis.collections[0].get_array().reshape(25, 15), result.u[0])


def test_sobol_indices_are_plotted_over_time(decay):
    line = plume.plot(plume.pce(decay)).axes[0].lines[0]
    np.testing.assert_allclose(line.get_ydata()[1:], 1)


def test_plot_command_renders_posterior_without_parsing_mathtext(decay, tmp_path):
    decay["likelihood"] = {r"$\frac$": "normal(u, 0.1)"}
    plume.infer(decay, data={"t": [1], r"$\frac$": [0.4]}, output=tmp_path / "a.nc")
    for kind, name, signature in (
        ("pairs", "a.png", b"\x89PNG"),
        ("predictive", "a.svg", b"<?xml"),
        ("bands", "a.pdf", b"%PDF"),
    ):
        assert (
            run_command("plot", tmp_path / "a.nc", "--kind", kind, "-o", tmp_path / name).stderr
            == ""
        )
        assert (tmp_path / name).read_bytes().startswith(signature)


def test_invalid_plot_requests_are_rejected(decay, tmp_path):
    result = plume.solve(decay)
    for arguments, message in (
        (("pairs",), "require a result of infer"),
        (("bands", ["v"]), "the choices are u"),
    ):
        with pytest.raises(ValueError, match=message):
            plume.plot(result, *arguments)
    (tmp_path / "a.csv").write_text("time\n")
    process = run_command("plot", tmp_path / "a.csv", "-o", tmp_path / "a.png")
    assert process.returncode == 2
    assert ".nc file" in process.stderr
