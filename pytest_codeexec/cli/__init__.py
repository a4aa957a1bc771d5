"""The `codeexec` command."""

import argparse
import sys
from collections.abc import Sequence

from pytest_codeexec.cli import check, generate, languages, saved
from pytest_codeexec.errors import HarnessFault, InputError
from pytest_codeexec.reports.text import one_line
from pytest_codeexec.version import __version__

BAD_INPUT, HARNESS_FAULT, INTERRUPTED = 2, 3, 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    parser = argparse.ArgumentParser(
        prog="codeexec",
        description="Use saved reports, check tasks, and generate samples for `pytest --codeexec`.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    saved.add_commands(commands)
    check.add_commands(commands)
    languages.add_commands(commands)
    generate.add_commands(commands)
    options = parser.parse_args(arguments)
    try:
        status: int = options.run(options)
    except (InputError, HarnessFault) as error:
        print(one_line(f"codeexec: {error}", 2000), file=sys.stderr)
        return BAD_INPUT if isinstance(error, InputError) else HARNESS_FAULT
    except KeyboardInterrupt:
        return INTERRUPTED
    return status
