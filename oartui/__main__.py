"""Reads the arguments, and starts the monitor or a subcommand."""

import io
import os
import sys
from collections.abc import Sequence

from oartui.cli.output import warn
from oartui.cli.parser import parse_arguments
from oartui.cli.subcommand import each_settings_of
from oartui.model.errors import OartuiError


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a job's name may not fit the locale
    arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
    try:
        if arguments.subcommand is None:
            from oartui.ui.launch import run_monitor  # 20 ms, which no subcommand needs

            return run_monitor(arguments, each_settings_of(arguments))
        status: int = arguments.run(arguments)
        return status
    except OartuiError as error:
        warn(str(error))
        return error.exit_status
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader has seen enough. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0


if __name__ == "__main__":
    sys.exit(main())
