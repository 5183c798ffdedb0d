"""The real app on a given scheduler, driven through Pilot."""

import asyncio
import time
from contextlib import asynccontextmanager

from textual import events

from oartui.cluster.cluster import Cluster
from oartui.ui.app import MonitorApp
from oartui.ui.screens.jobs import JobsScreen
from oartui.ui.session import Options, Session
from tests.support.fake import ManualClock
from tests.support.waiting import PATIENCE


def settle(monitor):
    """Do all the work that is due, without the monitor's thread."""
    for _ in range(10_000):
        if monitor.step() > 0:
            return monitor.snapshot
    raise AssertionError("the monitor never rests")


def build_app(backend, clock=None, **options):
    options = Options(**options)
    session = Session(Cluster(backend), options, clock or ManualClock())
    settle(session.monitor)
    return MonitorApp(backend.settings, options, session)


class Driver:
    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot
        self.monitor = app.session.monitor if app.session else None

    @property
    def jobs(self):
        return next(screen for screen in self.app.screen_stack if isinstance(screen, JobsScreen))

    @property
    def text(self):
        """What is on the screen, and the toasts."""
        strips = self.app.screen._compositor.render_strips()
        return "\n".join([*(strip.text.rstrip() for strip in strips), *(n.message for n in self.app._notifications)])

    @property
    def rows(self):
        return self.jobs.table.text()[1 : len(self.jobs.table.arrangement.rows) + 1]

    @property
    def ids(self):
        return [row.id for row in self.jobs.table.arrangement.rows]

    async def press(self, *keys):
        """In one burst, as over a slow link."""
        for key in keys:
            character = key if len(key) == 1 else " " if key == "space" else None
            self.app.post_message(events.Key("space" if key == " " else key, character))
        handled = asyncio.Event()
        self.app.call_later(handled.set)
        await self.until(lambda: handled.is_set() or not self.app.is_running)
        await self.pilot.pause(0)

    async def type(self, text):
        await self.press(*text)

    async def until(self, condition):
        deadline = time.monotonic() + PATIENCE / 3
        while not condition():
            assert time.monotonic() < deadline, f"gave up waiting:\n{self.text}"
            await asyncio.sleep(0.01)

    async def shows(self, *texts):
        await self.until(lambda: all(text in self.text for text in texts))

    async def poll(self):
        self.monitor.refresh()
        snapshot = settle(self.monitor)
        await self.until(lambda: self.jobs.snapshot is snapshot and self.jobs.table.arrangement.jobs is snapshot.jobs)
        await self.pilot.pause(0)


@asynccontextmanager
async def driven(backend, size=(80, 24), clock=None, **options):
    app = build_app(backend, clock, **options)
    async with app.run_test(size=size) as pilot:
        await pilot.pause(0)
        yield Driver(app, pilot)
    app.close_session()
