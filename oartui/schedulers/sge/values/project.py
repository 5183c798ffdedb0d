"""Whether a job's project is its `-P` or its `-A`. Sites charge by either."""

from oartui.schedulers.sge.values.options import Options

FLAGS = ("-P", "-A")
NO_ACCOUNT = "sge"
"""What a job without -A is given."""


def project_of(options: Options, flag: str | None) -> str | None:
    """`flag` is the setting."""
    return options.get(flag) if flag else options.get("-P") or options.get("-A")
