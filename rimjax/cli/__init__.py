"""The `rimjax` command."""

from __future__ import annotations

import contextlib
import io
import re
import sys

from rimjax._text import printable


def main() -> None:
    """Run a command. Whatever the user can mend ends in one message, not a traceback."""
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
        _fail(str(error) if sys.argv[1:2] == ["run"] else as_options(str(error)))


def as_options(message: str) -> str:
    """Respell the library's `name=value` as the command's options."""
    message = message.replace("header=False", "--no-header").replace("header=True", "--header")
    names = "unranked|layout|columns|items|counts|weights|gaps|missing|sheet|separator|encoding"
    pattern = rf"\b({names}|search|components|header)=(?:\"([^\"]*)\"|(\d+))?"
    message = re.sub(pattern, lambda m: f"--{m[1]} {m[2] or m[3] or ''}".rstrip(), message)
    return message.replace("time_limit", "--time-limit")


def _fail(message: str) -> None:
    print("error:", "\n".join(map(printable, message.splitlines())), file=sys.stderr)
    with contextlib.suppress(OSError):  # or Python reports unwritten output again as it exits
        if sys.__stdout__ and sys.stdout is sys.__stdout__:
            sys.__stdout__.close()
    sys.exit(1)
