"""Sharing a few remote shells among threads, and getting new ones when the connection has dropped."""

import threading
import time
from dataclasses import dataclass, field

from oartui.model.errors import CommandTimeoutError, SchedulerError
from oartui.transport.processes import refuse_to_pile_up
from oartui.transport.ssh import scripts
from oartui.transport.ssh.master import Master, last_words
from oartui.transport.ssh.shell import START, Answer, Shell, ShellEndedError

MOST_SHELLS = 8  # sshd allows 10 sessions unless told otherwise, and a terminal takes one
_LEAST_LOGIN_SECONDS = 30.0


@dataclass(eq=False)
class Caller:
    """A transport or one of its forks."""

    parent: "Caller | None" = None
    has_closed: bool = False

    @property
    def is_closed(self) -> bool:
        return self.has_closed or (self.parent is not None and self.parent.is_closed)


@dataclass(eq=False)
class _Use:
    caller: Caller
    name: str
    started: float = field(default_factory=time.monotonic)
    is_changing: bool = False
    overdue: bool = False


class Link:
    login: scripts.Login

    def __init__(self, destination: str, timeout: float) -> None:
        self.master = Master(destination, timeout)
        self.owner = Caller()
        self._login_seconds = max(timeout, _LEAST_LOGIN_SECONDS)
        self._shells: dict[Shell, _Use | None] = {}
        self._most = MOST_SHELLS
        self._freed = threading.Condition()
        self._connecting = threading.Lock()
        self._needs_login = True

    def ask(self, caller: Caller, name: str, script: str, timeout: float, changes: bool = False) -> Answer:
        """`name` is for messages, and keeps a request from joining one of that name that hangs."""
        use = _Use(caller, name)
        shell = self._ready_shell(use, timeout, changes)
        try:
            with self._freed:
                self._check_open(use)
                use.is_changing = changes
            answer = shell.ask(script, timeout, outlives_link=changes)
        except TimeoutError:
            use.overdue = True
            shell.kill()
            shell.wait(0.5)
            raise CommandTimeoutError(f"{name} did not answer within {timeout:g} s.") from None
        except ShellEndedError:
            lost = f"The connection to {self.master.destination} {'was closed' if caller.is_closed else 'dropped'}"
            if changes:
                raise CommandTimeoutError(f"{lost} before {name} answered.") from None
            raise SchedulerError(f"{lost}.") from None
        except BaseException:
            shell.retire()
            raise
        else:
            with self._freed:
                self._shells[shell] = None
                self._freed.notify()
            return answer
        finally:
            use.is_changing = False
            if changes and self.owner.is_closed:
                self.close(self.owner)

    def _check_open(self, use: _Use) -> None:
        if use.caller.is_closed:
            raise SchedulerError(f"{use.name} was not started: the connection is closed.")

    def _ready_shell(self, use: _Use, timeout: float, changes: bool) -> Shell:
        may_try_again = True
        while True:
            self._reconnect_if_down(use)
            shell, is_new = self._take(use, timeout)
            try:
                if is_new:
                    self._prepare(shell)
                elif changes:  # so that a link that is already dead leaves no doubt about the change
                    shell.ask(":", timeout)
                return shell
            except TimeoutError:
                shell.hang_up()
                raise SchedulerError(f"{self.master.destination} does not answer.") from None
            except ShellEndedError as error:
                shell.hang_up()
                self._check_open(use)
                if b"refused by peer" in error.said and self._make_do_without(shell):
                    continue
                if not may_try_again:
                    reason = last_words(error.said)
                    raise SchedulerError(f"Cannot start a shell on {self.master.destination}: {reason}.") from None
                may_try_again = False
            except BaseException:
                shell.hang_up()
                raise

    def _reconnect_if_down(self, use: _Use) -> None:
        with self._connecting:
            self._check_open(use)
            if not self.master.is_up():
                with self._freed:
                    for shell in self._shells:
                        shell.hang_up()
                    self._shells.clear()
                self.master.reconnect()
                self._needs_login = True  # an agent's socket, for one, has moved
                self._most = MOST_SHELLS

    def _take(self, use: _Use, timeout: float) -> tuple[Shell, bool]:
        """A shell for this use alone, and whether it is new."""
        deadline = time.monotonic() + timeout
        with self._freed:
            while True:
                self._check_open(use)
                for ended in [shell for shell in self._shells if shell.has_ended]:
                    ended.retire()
                    del self._shells[ended]
                stuck = [other for other in self._shells.values() if other and other.overdue]
                refuse_to_pile_up(use.name, [other.started for other in stuck if other.name == use.name])
                idle = next((s for s, other in self._shells.items() if other is None and not s.is_retired), None)
                if idle or len(self._shells) < self._most:
                    shell = idle or Shell(self.master.session(START))
                    self._shells[shell] = use
                    return shell, idle is None
                if time.monotonic() > deadline:
                    raise SchedulerError(f"{use.name} was not started: earlier commands hold every SSH session.")
                self._freed.wait(0.1)

    def _make_do_without(self, refused: Shell) -> bool:
        """The server allows fewer sessions than most do. False if there is none to wait for."""
        with self._freed:
            self._shells.pop(refused, None)
            self._most = max(len(self._shells), 1)
            return bool(self._shells)

    def _prepare(self, shell: Shell) -> None:
        if self._needs_login:
            for script in (scripts.LOGIN, scripts.WITHOUT_LOGIN):
                answer = shell.ask(script, self._login_seconds)
                if login := scripts.Login.parse(answer.stdout):
                    self.login = login
                    self._needs_login = False
                    break
            else:
                raise SchedulerError(f"Cannot use the shell on {self.master.destination}: {last_words(answer.stderr)}.")
        shell.send(self.login.setup())
        shell.ask(":", self._login_seconds)

    def make_room_for_a_terminal(self) -> None:
        with self._freed:
            idle = [shell for shell, use in self._shells.items() if use is None]
            for shell in idle:
                shell.retire()
        for shell in idle:
            shell.wait(1)

    def close(self, caller: Caller) -> None:
        """A change under way keeps the connection until it is answered."""
        with self._freed:
            caller.has_closed = True
            for shell, use in self._shells.items():
                if use and use.caller.is_closed and not use.is_changing:
                    shell.retire()
            self._freed.notify_all()
            if not self.owner.is_closed or any(use and use.is_changing for use in self._shells.values()):
                return
            for shell in self._shells:
                shell.hang_up()
        self.master.close()
