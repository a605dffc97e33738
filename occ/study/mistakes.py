"""Gathers what is wrong with a spec or a form, so that one run names all of it."""

from collections.abc import Iterator
from contextlib import contextmanager

from occ.errors import OccError


class Mistakes(list[str]):
    @contextmanager
    def noted(self) -> Iterator[None]:
        """Notes the error that ends the block, and goes on after it."""
        try:
            yield
        except OccError as error:
            self.append(str(error))

    def raise_if_any(self, where: str) -> None:
        found = list(dict.fromkeys(self))
        if len(found) > 1:
            raise OccError("\n- ".join([f"{where} has {len(found)} mistakes:", *found]))
        if found:
            raise OccError(f"{where}: {found[0]}")
