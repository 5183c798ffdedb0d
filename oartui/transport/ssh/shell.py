"""A `sh` on the cluster that stays open and answers one request at a time."""

import os
import queue
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

from oartui.model.errors import SchedulerError
from oartui.model.text import encode

START = "exec /bin/sh"  # all that the user's own shell has to understand

# A request runs in the background, so that the shell sees its input end and can kill it. Marks, new for each
# request, set the answer apart from banners. A request that arrives cut short is a syntax error, and does not run.
_PRELUDE = """
oartui_kill() { kill -s KILL -- -$$ || kill -s KILL $! $$; } 2>/dev/null
oartui_begin() { printf %s "$1<"; printf %s "$1<" >&2; }
oartui_end() { printf %s "$1>$?."; printf %s "$1>." >&2; }
trap '[ -n "$oartui_spare" ] || oartui_kill' EXIT
"""
_REQUEST = "wait; oartui_spare={spare}; {{ oartui_begin {mark}; ({script}\n) </dev/null; oartui_end {mark}; }} &\n"


@dataclass(frozen=True, slots=True)
class Answer:
    status: int
    stdout: bytes
    stderr: bytes


class ShellEndedError(SchedulerError):
    def __init__(self, said: bytes) -> None:
        super().__init__("The shell ended.")
        self.said = said


class Shell:
    def __init__(self, argv: Sequence[str]) -> None:
        try:
            self._process = subprocess.Popen(
                argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True
            )
        except OSError as error:
            raise SchedulerError(f"Cannot start ssh: {error.strerror}.") from None
        self.is_retired = False
        self._stdout = bytearray()
        self._stderr = bytearray()
        self._open_streams = 2
        self._news = threading.Condition()
        self._unsent: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        threading.Thread(target=self._write, args=(self._process.stdin,), daemon=True).start()
        for pair in ((self._process.stdout, self._stdout), (self._process.stderr, self._stderr)):
            threading.Thread(target=self._read, args=pair, daemon=True).start()
        self.send(_PRELUDE)

    @property
    def has_ended(self) -> bool:
        """Not before all that it started has ended too: sshd keeps a session while its output is held open."""
        return self._process.poll() is not None

    def wait(self, seconds: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)

    def send(self, text: str) -> None:
        self._unsent.put(encode(text))

    def ask(self, script: str, timeout: float, outlives_link: bool = False) -> Answer:
        """Raises `TimeoutError` or `ShellEndedError`, after which this shell is of no more use."""
        if outlives_link:  # or its next word of output would end it
            script = f"trap '' PIPE\n{script}"
        mark = os.urandom(6).hex()
        begin = f"{mark}<".encode()
        end = f"{mark}>".encode()

        def is_answered() -> bool:
            return all(held.endswith(b".") and end in held[-32:] for held in (self._stdout, self._stderr))

        with self._news:
            self.send(_REQUEST.format(mark=mark, script=script, spare="1" * outlives_link))
            if not self._news.wait_for(lambda: is_answered() or self.is_retired or not self._open_streams, timeout):
                raise TimeoutError
            if not is_answered():
                raise ShellEndedError(b"" if begin in self._stderr else bytes(self._stderr))
            stdout, _, status = bytes(self._stdout).partition(begin)[2].rpartition(end)
            stderr = bytes(self._stderr).partition(begin)[2].rpartition(end)[0]
            self._stdout.clear()
            self._stderr.clear()
        return Answer(int(status[:-1]), stdout, stderr)

    def retire(self) -> None:
        """Let the shell end. It kills the request that it is running, unless that was to outlive the link."""
        with self._news:
            self.is_retired = True
            self._news.notify_all()
        self._unsent.put(None)

    def kill(self) -> None:
        self.send("oartui_kill\n")
        self.retire()

    def hang_up(self) -> None:
        self.retire()
        self._process.kill()

    def _write(self, stream: IO[bytes]) -> None:
        with suppress(OSError), stream:
            for data in iter(self._unsent.get, None):
                stream.write(data)
                stream.flush()
        self._process.wait()

    def _read(self, stream: IO[bytes], held: bytearray) -> None:
        with stream, suppress(OSError):
            while data := os.read(stream.fileno(), 1 << 16):
                with self._news:
                    if not self.is_retired:
                        held += data
                    self._news.notify_all()
        with self._news:
            self._open_streams -= 1
            self._news.notify_all()
        if not self._open_streams:
            self.retire()
