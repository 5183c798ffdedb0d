"""Open the demo with an installed `oartui`, away from the checkout: `python -m tests.check_install PROGRAM`."""

import os
import sys

from tests.support.terminal import Terminal

if __name__ == "__main__":
    env = {**{name: value for name, value in os.environ.items() if name != "PYTHONPATH"}, "TERM": "xterm-256color"}
    with Terminal([sys.argv[1], "--demo"], cwd="/", env=env) as terminal:
        terminal.shows("train", "step 1/600", " mem ")
        terminal.press("q")
        sys.exit(terminal.exit_status())
