"""Installs conda-forge packages without a conda executable. Arguments: PREFIX SPEC..."""

import asyncio
import sys

import rattler


async def install_packages(prefix: str, specs: list[str]) -> None:
    records = await rattler.solve(
        ["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install_packages(sys.argv[1], sys.argv[2:]))
