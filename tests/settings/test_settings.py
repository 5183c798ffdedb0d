import json
import stat

import pytest

from oartui import InputError
from oartui.settings.loading import load_settings
from oartui.store.preferences import Preferences
from tests.support.terminal import run_oartui

CLEAN = 'interval = 20\ntheme = "light"\ncolumns = ["id", "name"]\n\n[keys]\ndelete = "X"\n'


@pytest.fixture
def file(tmp_path):
    return tmp_path / "config.toml"


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        ("# réglages\n" + CLEAN).encode("cp1252"),
        b'Interval = "20s"\nTHEME = "Light"\ncolumns = "ID, Name"\n[Keys]\nDelete = ["X"]',
    ],
)
def test_settings_work_as_people_save_them(file, data):
    file.write_bytes(data)

    settings = load_settings(file)

    assert (settings.interval, settings.theme, settings.columns) == (20, "light", ("id", "name"))
    assert settings.keys == {"delete": ("X",)}


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("intervall = 5", "intervall: no such setting; did you mean interval?"),
        ("interval = -1", "interval: expected a number of seconds"),
        ("interval = nan", "interval: expected a number of seconds"),
        ('mouse = "no"', "mouse: expected true or false"),
        ("theme = light", "theme = light"),
        ('columns = ["id", "nmae"]', "columns: there is no column 'nmae'; did you mean name?"),
        ('[keys]\nremove = "x"', "keys.remove: no such action"),
        ('[keys]\nhold = "x"\nresume = "x"', "keys.resume: 'x' is also given to hold"),
        ('[keys]\nhold = "control-x"', "keys.hold: 'control-x' is not a key"),
    ],
)
def test_a_wrong_setting_names_its_file_and_key(file, text, problem):
    file.write_text(text)

    said = run_oartui("--config", file, status=2).stderr

    assert str(file) in said and problem in said


def test_a_file_that_was_asked_for_must_exist(file):
    with pytest.raises(InputError, match="No such file"):
        load_settings(file)


def test_the_users_settings_beat_the_sites_except_for_the_least_interval(file, tmp_path):
    site = tmp_path / "site.toml"
    site.write_text("min_interval = 30\ntimeout = 5\nmouse = false")
    file.write_text("min_interval = 1\ntimeout = 9")

    settings = load_settings(file, site)

    assert (settings.min_interval, settings.timeout, settings.mouse) == (30, 9, False)


def test_preferences_are_private_versioned_and_merged(tmp_path):
    Preferences(tmp_path / "new").save(sort="id")
    Preferences(tmp_path / "new").save(theme="light")

    stored = tmp_path / "new" / "preferences.json"
    assert json.loads(stored.read_text()) == {"format": 1, "sort": "id", "theme": "light"}
    assert [stat.S_IMODE(path.stat().st_mode) for path in (stored, stored.parent)] == [0o600, 0o700]


@pytest.mark.parametrize("content", ['{"format": 99, "sort": "id"}', "{broken"])
def test_a_newer_or_damaged_file_is_ignored_but_never_lost(tmp_path, content):
    folder = tmp_path / "state"
    folder.mkdir()
    (folder / "preferences.json").write_text(content)

    assert Preferences(folder).load() == {}
    Preferences(folder).save(sort="name")
    assert content in [path.read_text() for path in folder.iterdir()]


PROFILES = """
cluster = "home"
timeout = 5
[clusters.home]
scheduler = "shell"
defaults.cores = 2
[clusters.Big-One]
ssh = "big"
timeout = 9
oar.gpu_level = "gpudevice"
"""


def test_a_profile_lies_over_the_rest_and_no_other_profile_does(file):
    file.write_text(PROFILES)

    home, big = load_settings(file), load_settings(file, cluster="big-one")

    assert (home.cluster, home.ssh, home.timeout, home.defaults) == ("home", None, 5, {"cores": "2"})
    assert (home.oar.gpu_level, big.defaults) == (None, {})
    assert (big.cluster, big.scheduler, big.timeout, big.oar.gpu_level) == ("Big-One", None, 9, "gpudevice")


def test_a_fault_in_any_profile_and_an_unknown_one_are_named(file):
    file.write_text(PROFILES)
    assert "did you mean home?" in run_oartui("list", "--config", file, "--cluster", "hom", status=2).stderr

    file.write_text(PROFILES + "hots = 1")
    assert "clusters.Big-One.hots: no such setting" in run_oartui("list", "--config", file, status=2).stderr
