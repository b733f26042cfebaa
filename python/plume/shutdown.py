"""Stops the runs of daemon threads before the interpreter finalises.

Finalisation terminates a daemon thread inside the extension's C++ frames, and then destroys static
objects that the solver's threads still use. Either crashes the process.
"""

import atexit
import contextlib
import os
import threading
from collections.abc import Iterator

_condition = threading.Condition()
_active_threads: list[int] = []
_exiting_thread: int | None = None


def raise_if_exiting() -> None:
    """Raises SystemExit, which ends a thread silently, in all but the thread that runs atexit."""
    if _exiting_thread not in (None, threading.get_ident()):
        raise SystemExit


@contextlib.contextmanager
def delay_exit() -> Iterator[None]:
    """Makes the interpreter's exit wait for the block, which must poll raise_if_exiting."""
    with _condition:
        raise_if_exiting()
        _active_threads.append(threading.get_ident())
    try:
        yield
    finally:
        with _condition:
            _active_threads.remove(threading.get_ident())
            _condition.notify_all()


@atexit.register
def _cancel_runs() -> None:
    global _exiting_thread
    with _condition:
        _exiting_thread = threading.get_ident()
        _condition.wait_for(lambda: not _active_threads)


def _reset_after_fork() -> None:
    global _condition
    _condition = threading.Condition()
    _active_threads[:] = [thread for thread in _active_threads if thread == threading.get_ident()]


os.register_at_fork(after_in_child=_reset_after_fork)
