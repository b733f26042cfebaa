import pathlib

import matplotlib
import pytest

matplotlib.use("agg")


@pytest.fixture(scope="session")
def examples():
    return pathlib.Path(__file__).parents[2] / "examples"


@pytest.fixture
def decay():
    return {
        "parameters": {"k": "uniform(0.5, 1.5)"},
        "initial": {"u": 1},
        "equations": {"u": "-k*u"},
        "time": {"span": (0, 2), "save": 5},
    }
