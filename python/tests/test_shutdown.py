import subprocess
import sys

import pytest

# Returns while a daemon thread is in a run that would take hours.
START_DAEMON = """
import sys, threading
import plume
started = threading.Event()
options = dict(realisations=10**9, trajectories=False, progress=lambda *_: started.set())
threading.Thread(
    target=plume.solve, args=[sys.argv[1]], kwargs=options | {"output": "a.csv"}, daemon=True
).start()
started.wait()
"""
# Finalisation takes longer than the 50 ms after which the daemon thread reacquires the GIL.
SLOW_FINALISATION = """
import time
class SlowDestructor:
    def __del__(self, sleep=time.sleep):
        sleep(0.3)
sys.modules["slow_destructor"] = SlowDestructor()
"""
SOLVE_AT_EXIT = """
import atexit
atexit.register(lambda: print(plume.solve(sys.argv[1], realisations=3).sizes["realisation"]))
"""
FORK_AND_EXIT = """
import os, warnings
warnings.simplefilter("ignore", DeprecationWarning)
if os.fork() == 0:
    import atexit
    atexit._run_exitfuncs()
    os._exit(5)
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""


@pytest.mark.parametrize(
    ("script", "expected_output"),
    [
        (START_DAEMON + SLOW_FINALISATION, ""),
        (SOLVE_AT_EXIT + START_DAEMON, "3\n"),
        (START_DAEMON + FORK_AND_EXIT, "5\n"),
    ],
    ids=["slow_finalisation", "solve_at_exit", "fork"],
)
def test_exit_cancels_the_run_of_a_daemon_thread(script, expected_output, examples, tmp_path):
    process = subprocess.run(
        [sys.executable, "-c", script + "sys.exit(7)", examples / "lorenz.toml"],
        capture_output=True,
        text=True,
        cwd=tmp_path,
        timeout=120,
    )
    assert (process.returncode, process.stdout, process.stderr) == (7, expected_output, "")
    assert not list(tmp_path.iterdir())
