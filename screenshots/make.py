"""Write the screenshots from the real app, running the demo's real jobs: `python -m screenshots.make`."""

import asyncio
import os
import re
import tempfile
from pathlib import Path

from oartui.config import Settings
from oartui.ui.app import MonitorApp
from oartui.ui.session import Options, start_session
from tests.support.driving import Driver

HERE = Path(__file__).parent
# Name, size, keys, and what must have appeared.
SCENES = (
    ("jobs", (110, 28), [], "1 failed"),
    ("jobs-80x24", (80, 24), [], "epoch"),
    ("array-160x48", (160, 48), ["j", "right", "j"], "learning rate"),
    ("log", (80, 24), ["enter"], "epoch"),
    ("delete", (80, 24), ["D"], "releases"),
    ("form", (80, 24), ["N", *"./train.sh", "tab", *"train-2", "tab", "2", "tab", *"90m", "enter"], "Ready to send"),
    ("light", (110, 28), [":", *"theme", "enter"], "epoch"),
)


async def shoot(session, name, size, keys, expected):
    app = MonitorApp(Settings(), Options(demo=True), session)
    async with app.run_test(size=size) as pilot:
        user = Driver(app, pilot)
        await user.shows("done, loss")
        await user.press(*keys)
        await user.shows(expected)
        await pilot.pause(0.3)
        # Without the web font, so that showing a picture fetches nothing.
        (HERE / f"{name}.svg").write_text(
            re.sub(
                r"@font-face \{.*?\}\s*",
                "",
                app.export_screenshot().replace("<svg ", '<svg xml:space="preserve" ', 1),
                flags=re.DOTALL,
            )
        )


def main():
    with tempfile.TemporaryDirectory() as state:
        os.environ.update(XDG_STATE_HOME=state, LANG="C.UTF-8")
        session = start_session(Settings(), Options(demo=True))
        try:
            for scene in SCENES:
                asyncio.run(shoot(session, *scene))
        finally:
            session.close()


if __name__ == "__main__":
    main()
