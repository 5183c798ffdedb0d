"""Pictures of the app on the queue that was recorded from OAR 2.5.9."""

import pytest

from oartui.model.times import from_epoch
from tests.support.driving import Driver, build_app
from tests.support.fake import ManualClock
from tests.support.recorded_oar import RecordedOar

RECORDED_AT = from_epoch(1798187449 + 12 * 60)
SCENES = {
    "jobs": [],
    "everyone_unfolded": ["u", "/", *"sweep", "enter", "right", "space"],
    "delete": ["*", "D"],
    "form": ["N", *"python train.py", "down", *"2h", "tab", "8", "down", *"train", "tab", "tab", "2"],
    "nodes": ["2", "j"],
    "help": ["?"],
    "sort": ["s"],
    "palette": [":", *"the"],
    "light": [":", *"theme", "enter"],
}


class WithoutLogs(RecordedOar):
    def run(self, argv, **options):
        if argv[0] == "oarnodes" or "--gantt" in argv:
            return self.file("nodes.json" if argv[0] == "oarnodes" else "gantt.json")
        return self.file("empty.txt") if "reservation =" in argv[-1] else super().run(argv, **options)

    def read(self, path, offset, size):
        raise FileNotFoundError(path)


@pytest.mark.parametrize("size", [(80, 24), (160, 48)], ids=["80x24", "160x48"])
@pytest.mark.parametrize("scene", SCENES)
def test_screen(snap_compare, scene, size):
    app = build_app(WithoutLogs("2.5.9").cluster().scheduler, ManualClock(RECORDED_AT))

    async def act(pilot):
        user = Driver(app, pilot)
        await user.press(*SCENES[scene])
        await user.poll()
        await user.until(lambda: scene != "form" or app.screen._known)
        await user.until(lambda: user.jobs.panes.viewer.view.error)

    assert snap_compare(app, terminal_size=size, run_before=act)
