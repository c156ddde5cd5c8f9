"""Prints each figure as a ratio to a baseline from the same run. Exits 1 if a goal is missed."""

import os
import platform
import sys
from argparse import ArgumentParser

from benchmarks.catalogue import BENCHMARKS
from benchmarks.figures import HEADER
from benchmarks.lab import Sizes, open_lab


def main(argv: list[str] | None = None) -> int:
    parser = ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    names = parser.parse_args(argv).names or list(BENCHMARKS)
    if unknown := [name for name in names if name not in BENCHMARKS]:
        parser.error(f"there is no benchmark {unknown[0]!r}; choose from {', '.join(BENCHMARKS)}")
    print(
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
        f"Python {platform.python_version()}, load {os.getloadavg()[0]:.2f}\n\n{HEADER}"
    )
    missed = False
    for name in names:
        with open_lab(Sizes()) as lab:
            for figure in BENCHMARKS[name](lab):
                print(figure.format_row(name), flush=True)
                missed |= figure.missed
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
