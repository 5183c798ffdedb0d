import os
import time

PATIENCE = int(os.environ.get("OARTUI_TEST_PATIENCE", 120))


def until(condition, explain=lambda: "", pause=0.05, patience=PATIENCE):
    """The condition's first true value. The time limit only keeps a failing test from hanging."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting\n{explain()}"
        time.sleep(pause)
    return value
