"""Says at once if pins.txt cannot be installed here. `make` runs this file with any Python, however old."""

import platform
import sys

OLDEST, NEWEST = (3, 11), (3, 14)


def problem(version: "tuple[int, ...]", system: str, processor: str) -> str:
    if system == "Windows" or system.startswith(("CYGWIN", "MINGW", "MSYS")):
        return "Airflow and occ's workers do not run on Windows itself. Use WSL 2, and run this again inside it."
    if (system, processor) == ("Darwin", "x86_64"):
        return (
            "numba and torch have no builds for Intel Macs. On Apple silicon, use a Python for arm64. "
            "On an Intel Mac, use Docker: `make cluster`."
        )
    if not OLDEST <= version[:2] <= NEWEST:
        found, oldest, newest = (".".join(map(str, each[:2])) for each in (version, OLDEST, NEWEST))
        return (
            f"This is Python {found}, and occ needs {oldest} to {newest}. Name one: `make demo PYTHON=python{newest}`."
        )
    return ""


if __name__ == "__main__":
    sys.exit(problem(tuple(sys.version_info[:2]), platform.system(), platform.machine()) or 0)
