"""Runs the plume executable that is bundled with the package."""

import os
import pathlib
import sys


def main() -> None:
    os.environ.setdefault("PLUME_PYTHON", sys.executable)
    os.execv(pathlib.Path(__file__).parent / "bin/plume", ["plume", *sys.argv[1:]])


if __name__ == "__main__":
    main()
