from datetime import timedelta

from oartui.store.notes import Notes
from tests.support.fake import NOW


def keep(folder, key, **values):
    memory = Notes(folder)
    memory.keep(key, NOW, values, is_exact=False)
    memory.save()


def test_notes_reach_a_later_process_but_not_another_job_with_the_same_id(tmp_path):
    keep(tmp_path, "7", log="a")
    keep(tmp_path, "7", workdir="b")

    assert Notes(tmp_path).recall("7", NOW + timedelta(seconds=3)) == {"log": "a", "workdir": "b"}
    assert Notes(tmp_path).recall("7", NOW + timedelta(days=30)) == {}


def test_merging_files_loses_nothing_of_another_instance_or_release(tmp_path):
    (tmp_path / "0-newer.json").write_text('{"format": 99}')
    (tmp_path / "0-damaged.json").write_text("{")
    other = Notes(tmp_path)
    other.keep("other", NOW, {"n": -1})

    for n in range(100):
        keep(tmp_path, str(n), n=n)
    other.save()

    assert len(list(tmp_path.iterdir())) < 50
    assert (tmp_path / "0-newer.json").exists() and (tmp_path / "0-damaged.json").exists()
    later = Notes(tmp_path)
    assert [later.recall(key, NOW)["n"] for key in ("other", *map(str, range(100)))] == list(range(-1, 100))


def test_a_home_that_cannot_be_written_stops_nothing(tmp_path):
    (tmp_path / "file").touch()
    memory = Notes(tmp_path / "file" / "jobs")

    memory.keep("7", NOW, {"log": "a"})
    memory.save()

    assert memory.recall("7", None) == {"log": "a"}
