"""The `occ` command. Each subcommand parses, calls one function and prints; it imports that function late."""

import errno
import signal
import sys
import threading
from typing import Any

import click

from occ import __version__
from occ.cli import datasets, models, operations, studies
from occ.errors import OccError, StoreDown


class _PlainErrors(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        if threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            # Ending by an exception lets unfinished files be removed.
            signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
            ctx.call_on_close(lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
        try:
            return super().invoke(ctx)
        except (OccError, StoreDown) as error:
            raise click.ClickException(str(error)) from None
        except OSError as error:
            if error.errno == errno.EPIPE:
                raise
            raise click.ClickException(str(error)) from None


@click.group(cls=_PlainErrors)
@click.version_option(__version__)
def main() -> None:
    """Learn what is normal, then flag what is not."""


main.add_command(studies.run)
main.add_command(studies.results)
main.add_command(studies.report)
main.add_command(studies.prune)
main.add_command(operations.up)
main.add_command(operations.dags)
main.add_command(operations.nightly)
main.add_command(datasets.datasets)
main.add_command(models.fit)
main.add_command(models.score)
main.add_command(models.watch)
main.add_command(models.evaluate)
