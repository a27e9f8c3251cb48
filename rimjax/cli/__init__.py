"""The `rimjax` command."""

from __future__ import annotations

import atexit
import contextlib
import gc
import io
import sys

from rimjax._text import printable


def main() -> None:
    """Run a command. Whatever the user can mend ends in one message, not a traceback."""
    # Collecting garbage among the libraries' objects, as they load and at exit, would take a third
    # of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        from rimjax.cli.commands import app

        try:
            app()
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(130)
    except MemoryError:
        _fail("out of memory")
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except (ValueError, ModuleNotFoundError) as error:
        _fail(str(error))


def _fail(message: str) -> None:
    print("error:", "\n".join(map(printable, message.splitlines())), file=sys.stderr)
    with contextlib.suppress(OSError):  # or Python reports unwritten output again as it exits
        if sys.__stdout__ and sys.stdout is sys.__stdout__:
            sys.__stdout__.close()
    sys.exit(1)
