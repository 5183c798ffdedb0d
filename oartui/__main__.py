"""Reads the arguments, and starts the monitor or a subcommand."""

import io
import os
import sys
from collections.abc import Sequence

from oartui.cli.output import warn
from oartui.cli.parser import parse_arguments
from oartui.cluster.connect import settings_for
from oartui.model.errors import OartuiError


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a job's name may not fit the locale
    arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
    try:
        settings = settings_for(arguments.config, "" if arguments.demo else arguments.cluster, arguments.ssh)
        if arguments.subcommand is None:
            from oartui.ui.launch import run_monitor

            return run_monitor(arguments, settings)
        from oartui.cli.run import run_subcommand

        return run_subcommand(arguments, settings)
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
