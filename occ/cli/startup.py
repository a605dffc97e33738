"""Starts a model's command quickly. Scoring a small file is nearly all imports, and half of those are never used."""

import atexit
import gc
import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from types import ModuleType
from typing import Any

# scikit-learn and SciPy import these whatever they are asked for.
RARELY_USED = ("scipy.stats", "numpy.f2py", "numpy.testing")


class _Deferred(ModuleType):
    """Stands for a module until something is read from it. With importlib's LazyLoader, `import` itself loads it."""

    def __getattr__(self, name: str) -> Any:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(importlib.import_module(self.__name__), name)


def defer(name: str) -> None:
    if name not in sys.modules and (spec := find_spec(name)):
        sys.modules[name] = deferred = _Deferred(name)
        deferred.__spec__, deferred.__file__ = spec, spec.origin
        parent, _, own = name.rpartition(".")
        setattr(sys.modules[parent], own, deferred)


@contextmanager
def quick_imports() -> Iterator[None]:
    """What imports make lives until the end, so the garbage collector need never look at it, not even at exit."""
    gc.disable()
    try:
        for name in RARELY_USED:
            defer(name)
        yield
    finally:
        gc.freeze()
        gc.set_threshold(20_000)  # MLflow and the charts are imported later, if at all
        gc.enable()
        atexit.register(gc.freeze)
