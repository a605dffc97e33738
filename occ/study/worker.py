"""A worker process. It reads a spec and then units as JSON lines, and answers each unit with one line."""

import json
import os
import queue
import sys
import threading
import warnings
from pathlib import Path
from typing import Any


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


def main() -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # whatever a detector prints must not mix with the answers
    _warn_once_a_place()
    requests: queue.SimpleQueue = queue.SimpleQueue()
    threading.Thread(target=_read_requests, args=(requests,), daemon=True).start()

    from occ.study.compute import UnitComputer
    from occ.study.spec import StudySpec
    from occ.study.store import write_unit

    compute = UnitComputer(StudySpec(**requests.get()))
    print("{}", file=answers)
    while True:
        unit, answer = requests.get(), {}
        try:
            rows = compute(unit)
        except Exception as error:
            answer = {"failure": " ".join(f"{type(error).__name__}: {error}".split())[:500]}
        else:
            try:
                write_unit(Path(unit["path"]), rows)
            except OSError as error:
                answer = {"fatal": f"Cannot store results in {Path(unit['path']).parent}: {error}."}
        print(json.dumps(answer), file=answers)


if __name__ == "__main__":
    main()
