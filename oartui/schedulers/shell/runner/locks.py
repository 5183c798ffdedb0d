"""The two locks: one around every change, one held for as long as a runner lives.

The kernel drops both when their holder dies, so neither can go stale.
"""

import errno
import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

CHANGE_LOCK = "change.lock"
RUNNER_LOCK = "runner.lock"


@contextmanager
def changing(folder: Path, timeout: float, *, create: bool = False) -> Iterator[None]:
    if create:
        for name in (CHANGE_LOCK, RUNNER_LOCK):
            os.close(os.open(folder / name, os.O_RDWR | os.O_CREAT, 0o600))
    descriptor = acquire(folder / CHANGE_LOCK, timeout)
    try:
        yield
    finally:
        release(descriptor)


def acquire(path: Path, timeout: float) -> int:
    descriptor = os.open(path, os.O_RDWR)  # NFS locks exclusively only what is open for writing
    deadline = time.monotonic() + timeout
    try:
        while not _try(descriptor, fcntl.LOCK_EX):
            if time.monotonic() >= deadline:
                raise TimeoutError(errno.ETIMEDOUT, "another oartui holds the lock")
            time.sleep(0.002)
    except BaseException:
        os.close(descriptor)
        raise
    return descriptor


def release(descriptor: int) -> None:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # closing is not enough while a fork has a copy
    finally:
        os.close(descriptor)


def runner_is_alive(folder: Path) -> bool:
    try:
        descriptor = os.open(folder / RUNNER_LOCK, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        return not _try(descriptor, fcntl.LOCK_SH)
    finally:
        release(descriptor)


def _try(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
