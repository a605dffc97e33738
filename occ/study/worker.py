"""A worker process. It reads a spec and then units as JSON lines, and answers each unit with one line."""

import json
import os
import queue
import sys
import threading
import warnings
from collections.abc import Callable
from typing import Any

from occ.errors import StoreDown
from occ.files import place


def _read_requests(requests: queue.SimpleQueue) -> None:
    for line in sys.stdin:
        requests.put(json.loads(line))
    os._exit(0)  # the parent is done or dead, so even a unit that hangs must end


def _warn_once_a_place() -> None:
    """A library would else repeat itself on every split."""
    show, seen = warnings.showwarning, set()

    def show_once(message: Any, category: Any, filename: str, lineno: int, file: Any = None, line: Any = None) -> None:
        if (filename, lineno) not in seen:
            seen.add((filename, lineno))
            show(message, category, filename, lineno, file, line)

    warnings.showwarning = show_once


def _answer(compute: Callable[[dict[str, Any]], list[dict[str, Any]]], unit: dict[str, Any]) -> dict[str, Any]:
    from occ.study.store import write_unit

    try:
        rows = compute(unit)
    except StoreDown:
        raise
    except Exception as error:
        return {"failure": " ".join(f"{type(error).__name__}: {error}".split())[:500]}
    try:
        write_unit(path := place(unit["path"]), rows)
    except OSError as error:
        advice = "Mend that" if isinstance(error, PermissionError) else "Free some space"
        cause = f"Cannot store results in {path.parent}: {str(error).rstrip('.')}."
        return {"fatal": f"{cause} {advice} and run again; finished work is kept.", "is_outage": False}
    return {}


def main() -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # whatever a detector prints must not mix with the answers
    _warn_once_a_place()
    requests: queue.SimpleQueue = queue.SimpleQueue()
    threading.Thread(target=_read_requests, args=(requests,), daemon=True).start()

    from occ.study.compute import UnitComputer
    from occ.study.spec import StudySpec

    compute = UnitComputer(StudySpec(**requests.get()))
    print("{}", file=answers)
    while True:
        try:
            answer = _answer(compute, requests.get())
        except StoreDown as error:  # no fault of the unit's
            answer = {"fatal": str(error), "is_outage": True}
        print(json.dumps(answer), file=answers)


if __name__ == "__main__":
    main()
