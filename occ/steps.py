"""What a model file may hold. Each part declares a public kind and version, and the fields that make it.

The names in a declaration are part of the file format. To rename an attribute, write `name_in_file=attribute`. To
change what a kind computes, add a constant whose default keeps the old result, or declare a new kind.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T", bound=type)


@dataclass(frozen=True)
class Kind:
    """Fields map names in the file to attributes. One that ends in "_" is set after the constructor has run."""

    name: str
    version: int
    maker: type
    constants: dict[str, str]
    learnt: dict[str, str]


KINDS: dict[str, Kind] = {}
KIND_OF: dict[type, Kind] = {}


def step(name: str, learnt: str = "", version: int = 1) -> Callable[[T], T]:
    """Declares a class. `learnt` lists its fitted fields; its other positional arguments are its constants."""

    def declare(maker: T) -> T:
        pairs = (field.rpartition("=") for field in learnt.split())
        fitted = {public or attribute.rstrip("_"): attribute for public, _, attribute in pairs}
        given = [name for name, each in inspect.signature(maker).parameters.items() if each.kind != each.KEYWORD_ONLY]
        constants = {each: each for each in given if each not in fitted.values()}
        KINDS[name] = KIND_OF[maker] = Kind(name, version, maker, constants, fitted)
        return maker

    return declare
