"""Errors whose message is meant for the user: it names the cause and the fix."""

import difflib
import importlib
from collections.abc import Iterable, Sequence
from types import ModuleType


class OccError(ValueError):
    """Bad input or set-up. The command prints the message as one line, with no traceback."""


class NotApplicable(OccError):
    """A method cannot run on these rows. Studies store it as a skip, with its reason."""


class Unavailable(OccError):
    """A server is down or busy, so the same request may succeed later. Airflow tries such a task again."""


class StoreDown(Exception):
    """The object store gave no answer in time. It is no OccError or OSError, so nothing takes it for a bad file."""


def listed(names: Sequence[str], most: int = 12) -> str:
    return ", ".join(map(repr, names[:most])) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def unknown_name(kind: str, name: str, known: Iterable[str]) -> OccError:
    choices = sorted(known)
    close = difflib.get_close_matches(name.lower(), choices, n=1)
    if close:
        return OccError(f"Unknown {kind} {name!r}. Did you mean {close[0]!r}?")
    shown = ", ".join(choices[:30]) + (", ..." if len(choices) > 30 else "")
    advice = f"Choose from: {shown}." if choices else "There are none yet."
    return OccError(f"Unknown {kind} {name!r}. {advice}")


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise OccError(
            f"This needs {module}, which comes with the extra {extra!r}. In the checkout, run: pip install '.[{extra}]'"
        ) from error
