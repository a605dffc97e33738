"""The one way that loops are compiled."""

import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit
from numba.core import event


def jit(function: Callable[..., Any]) -> Any:
    """Sums may be reordered so that they vectorise; infinities keep their meaning."""
    compiled = njit(nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"})(function)
    with suppress(RuntimeError):  # numba finds no folder to write to, so each process compiles for itself
        compiled.enable_caching()
    return compiled


class _HeldSignals(event.Listener):
    """LLVM's callbacks swallow exceptions, so a Ctrl-C waits until the compiler is done."""

    def __init__(self) -> None:
        self.depth = 0
        self.handlers: dict[int, Any] = {}
        self.held: list[int] = []

    def on_start(self, _: Any) -> None:
        if threading.current_thread() is threading.main_thread():
            self.depth += 1
            for number in (signal.SIGINT, signal.SIGTERM) if self.depth == 1 else ():
                if callable(signal.getsignal(number)):
                    self.handlers[number] = signal.signal(number, lambda number, _: self.held.append(number))

    def on_end(self, _: Any) -> None:
        if threading.current_thread() is threading.main_thread():
            self.depth -= 1
            while self.handlers and not self.depth:
                signal.signal(*self.handlers.popitem())
            while self.held and not self.depth:
                signal.raise_signal(self.held.pop())


event.register("numba:compiler_lock", _HeldSignals())
