"""Runs the README's example with an installed package. scripts/package-check calls it."""

import pathlib
import re
import unittest

import numpy as np  # loads the system's libstdc++ first

import plume

DECAY_PROBLEM = {
    "parameters": {"k": "uniform(0.5, 1.5)"},
    "initial": {"u": 1},
    "equations": {"u": "-k*u"},
    "time": {"span": [0, 2]},
    "likelihood": {"y": "normal(u, 0.001)"},
}


class InstalledPackageTest(unittest.TestCase):
    def test_only_the_libstdcxx_of_gcc_12_is_loaded(self):
        plume.devices()
        memory_map = pathlib.Path("/proc/self/maps").read_text()
        self.assertEqual(set(re.findall(r"libstdc\+\+\S*", memory_map)), {"libstdc++.so.6.0.30"})

    def test_readme_example_runs(self):
        readme = pathlib.Path("README.md").read_text()
        exec("\n".join(re.findall(r"```python\n(.*?)```", readme, re.S)), {})
        self.assertEqual(pathlib.Path("sir.png").read_bytes()[1:4], b"PNG")

    def test_solution_matches_closed_form(self):
        result = plume.solve(DECAY_PROBLEM, realisations=50, output="decay.nc")
        np.testing.assert_allclose(result.u, np.exp(-result.k * result.time), rtol=1e-5)

    def test_posterior_matches_closed_form(self):
        fit = plume.infer(DECAY_PROBLEM, data={"t": [1], "y": [np.exp(-1)]}, chains=8)
        self.assertAlmostEqual(float(fit.posterior.k.mean()), 1, places=3)

    def test_exceptions_keep_their_type(self):
        with self.assertRaisesRegex(plume.InputError, "unknown name 'kk'"):
            plume.solve(DECAY_PROBLEM, set={"k": "2*kk"})
        # The cancellation unwinds through TBB, which uses the system's libstdc++.
        with self.assertRaises(ZeroDivisionError):
            plume.solve(
                DECAY_PROBLEM, realisations=10**9, trajectories=False, progress=lambda *_: 1 / 0
            )


if __name__ == "__main__":
    unittest.main()
