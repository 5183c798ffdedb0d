"""The code keeps its shape. The import rules are in pyproject.toml."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.support.labs import ROOT
from tests.support.terminal import OARTUI, Terminal, environment

PACKAGE = ROOT / "oartui"
SCHEDULER_FILES = {
    "scheduler", "queries", "records", "jobs", "states", "actions", "notes", "values", "log_paths", "nodes", "usage",
    "site", "edit", "submit", "room",
}  # fmt: skip
OWN_FILES = {"pbs": {"flavour", "pro", "torque", "moab"}, "shell": {"runner"}}


def files_with(pattern, *folders):
    paths = (path for folder in folders or ["."] for path in (PACKAGE / folder).rglob("*.py"))
    return {str(path.relative_to(PACKAGE)) for path in paths if re.search(pattern, path.read_text())}


def names_in(folder):
    return {path.stem for path in folder.iterdir() if path.suffix in ("", ".py") and not path.name.startswith("_")}


@pytest.mark.parametrize(
    "name", sorted(names_in(PACKAGE / "schedulers") - {"common", "interface", "registry", "detection", "lookup"})
)
def test_the_schedulers_have_the_same_files_for_the_same_jobs(name):
    found = names_in(PACKAGE / "schedulers" / name) - OWN_FILES.get(name, set())

    assert {"scheduler", "queries", "records", "jobs", "states", "actions", "submit"} <= found <= SCHEDULER_FILES


def test_no_package_file_below_the_top_holds_logic():
    for path in PACKAGE.glob("*/**/__init__.py"):
        statements = ast.parse(path.read_text()).body[1:]

        assert all(isinstance(each, ast.ImportFrom) or "__all__" in ast.unparse(each) for each in statements), path


def test_the_screens_have_two_loose_modules():
    assert {path.name for path in (PACKAGE / "ui").glob("*.py")} == {"__init__.py", "app.py", "launch.py"}


def test_the_faces_reach_neither_a_scheduler_nor_a_transport():
    assert files_with(r"\.(scheduler|transport)\.", "ui", "cli") == set()


def test_threads_start_in_few_places():
    starters = files_with(r"threading\.(Thread|Timer)\(|ThreadPoolExecutor\(|run_worker\(|to_thread\(")
    elsewhere = {path for path in starters if not path.startswith(("monitor/", "transport/", "ui/terminal/"))}

    assert elsewhere == {"logs/follower.py", "schedulers/detection.py"}


def test_only_a_schedulers_own_package_tests_the_words_of_a_reason():
    testers = files_with(r'reason( or ""\))?\.(starts|ends)with|" in [\w.]*reason|re\.\w+\(.*\.reason')

    assert {path for path in testers if not path.startswith("schedulers/")} == set()


@pytest.fixture
def extended(tmp_path):
    """Adds one module and one line to a copy of the package, and gives the environment in which that copy runs."""
    copy = shutil.copytree(PACKAGE, tmp_path / "oartui")

    def extend(module, source, table, opening, line):
        (copy / module).write_text(source)
        before, found, after = (copy / table).read_text().partition(opening)
        assert found
        (copy / table).write_text(f"{before}{opening}{line}\n{after}")
        return environment(PYTHONPATH=os.pathsep.join([str(tmp_path), str(ROOT)]))

    return extend


def test_a_scheduler_takes_one_module_and_one_line(extended, tmp_path):
    source = """
from tests.support.fake import Fake, job
class Toy(Fake):
    def __init__(self, transport, settings):
        super().__init__(job(7, name="toy job"), settings=settings)
"""
    line = '    "toy": Registration("oartui.schedulers.toy", "Toy", None),'
    env = extended("schedulers/toy.py", source, "schedulers/registry.py", "REGISTRY = {\n", line)

    printed = subprocess.check_output([*OARTUI, "--scheduler", "toy", "list", "--all", "--json"], env=env, cwd=tmp_path)

    assert [each["name"] for each in json.loads(printed)] == ["toy job"]


def test_a_feed_takes_one_module_and_one_line_and_is_paced_with_no_screen(extended, tmp_path):
    source = """
from oartui.monitor.feed import Feed
class Counter(Feed[int]):
    def initial(self):
        return 0
    def due_in(self, wants, now):
        return 0
    def fetch(self, wants):
        return self.latest.value + 1
"""
    line = '    __import__("oartui.monitor.feeds.counter", fromlist=["Counter"]).Counter,'
    env = extended("monitor/feeds/counter.py", source, "monitor/feeds/registry.py", "...] = (\n", line)
    program = """
import sys
from oartui.monitor.feeds.counter import Counter
from oartui.monitor.monitor import Monitor
from oartui.settings.values import Settings
from tests.support.fake import Fake, ManualClock
monitor = Monitor(Fake(settings=Settings(min_interval=60)).cluster(), "alice", clock=ManualClock())
while monitor.clock.seconds < 150:
    monitor.clock.seconds += monitor.step()
print(monitor.snapshot.fetched(Counter).value, "textual" in sys.modules)
"""

    assert subprocess.check_output([sys.executable, "-c", program], env=env, cwd=tmp_path, text=True) == "3 False\n"


def test_a_key_takes_one_module_and_one_line(extended, tmp_path):
    source = "def greet(selection):\n    selection.context.tell(f'Hello to {len(selection.jobs)} jobs')\n"
    line = '    Command("greet", "z", "Say hello", handler="actions.greeting:greet", group="Look", screens=(JOBS,)),'
    env = extended("ui/actions/greeting.py", source, "ui/kit/commands.py", "\nCOMMANDS = (\n", line)

    with Terminal([*OARTUI, "--scheduler", "shell"], (160, 70), env=env, cwd=tmp_path) as terminal:
        terminal.shows("The queue is empty")
        terminal.press("z")
        terminal.shows("Hello to 0 jobs")
        terminal.press("?")
        terminal.shows("Say hello")
