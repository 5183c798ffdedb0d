"""Folding by dependencies and by workflow, and finding a slot."""

import json
import math
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oartui.model.errors import InputError
from oartui.model.spec import Plan
from oartui.model.times import parse_start
from oartui.query.pipelines import Pipeline, fold_pipelines
from oartui.query.rows import fold, jobs_of
from oartui.schedulers.common.room import earliest
from oartui.schedulers.oar.room import OarRoom, Taken
from tests.support.fake import NOW, job, tasks
from tests.support.labs import ROOT


def folded(jobs, unfolded=()):
    return fold_pipelines(fold(jobs, unfolded), unfolded)


def test_a_pipeline_is_at_its_failed_step_and_unfolds_as_a_tree():
    jobs = [
        job(9, "blocked", name="plot", depends_on=("4", "7")),
        job(20),
        *tasks(4, ["completed", "failed"], name="fit", depends_on=("1",)),
        job(7, "completed", name="stats", depends_on=("1",)),
        job(1, "completed", name="prep"),
    ]
    pipeline, other = folded(jobs).rows
    opened = folded(jobs, {pipeline.key})

    assert (pipeline.title, pipeline.lead.id, other.id) == ("prep → fit → stats → plot", "5", "20")
    assert [row.id for row in opened.rows] == ["1", "1", "4", "7", "9", "20"]
    assert [place.depth for place in opened.places.values()] == [0, 1, 1, 2]


@given(st.lists(st.lists(st.integers(0, 14), max_size=3), max_size=12))
def test_any_dependencies_cycles_too_fold_with_each_job_once(awaited):
    jobs = [job(n, "pending", depends_on=tuple(map(str, others))) for n, others in enumerate(awaited)]

    assert sorted(each.id for row in folded(jobs).rows for each in jobs_of(row)) == sorted(each.id for each in jobs)


def test_a_real_snakemake_run_folds_and_names_its_rules():
    recorded = json.loads((ROOT / "tests/data/snakemake-run.json").read_text())
    jobs = [job(each.pop("id"), each.pop("state"), **each) for each in recorded]

    [run] = folded(jobs).rows

    assert (run.engine, run.lead.title) == ("Snakemake", "align b")
    assert {each.step for each in run.tasks} == {"prepare", "align"}


def test_nextflow_and_submitit_fold_by_run():
    jobs = [job(n, name=f"nf-QC_ALIGN_(s{n})", workdir=f"/p/rna/work/3{n}/{'a' * 30}") for n in (1, 2)]
    jobs += [job(n, name="submitit", stdout=f"/p/logs/{n}/{n}_0_log.out") for n in (3, 4)]
    jobs += [job(5, name="nf-mine", workdir="/p")]

    rows = folded(jobs).rows

    assert [row.title for row in rows] == ["rna", "logs", "nf-mine"]
    assert (rows[0].lead.step, isinstance(rows[1], Pipeline), rows[2].step) == ("QC_ALIGN", True, None)


_HOLDS = st.lists(st.tuples(st.integers(0, 30), st.integers(1, 12)), max_size=4)


@given(st.lists(_HOLDS, min_size=1, max_size=4), st.integers(1, 4), st.integers(1, 10))
def test_the_earliest_start_is_the_one_that_trying_every_second_finds(hosts, needed, seconds):
    holds = [[(start, start + length, 1) for start, length in host] for host in hosts]

    def free_at(time):
        return sum(not any(start < time + seconds and end > time for start, end, _ in host) for host in holds)

    found = earliest([(str(n), host, lambda held: int(not held)) for n, host in enumerate(holds)], needed, seconds, 0)

    assert (found.start if found else math.inf) == next((t for t in range(60) if free_at(t) >= needed), math.inf)


def test_oars_slot_knows_levels_properties_best_effort_and_sleeping_and_dead_nodes():
    hosts = {"a": "Alive", "b": "Dead", "c": "Absent"}
    cores = [
        {
            "resource_id": n,
            "network_address": host,
            "state": hosts[host],
            "core": n,
            "gpu": n // 2,
            "available_upto": 2**40,
        }
        for n, host in enumerate("aaaabbbbcccc")
    ]
    room = OarRoom(cores, lambda condition: cores[:4], NOW)
    room.take(Taken("1", 0, NOW.timestamp() + 598, ["0"], is_best_effort=False))
    room.take(Taken("2", 0, NOW.timestamp() + 3598, ["2"], is_best_effort=True))

    def minutes(request, *more):
        slot = room.slot(Plan(argv=("oarsub", "-l", f"{request},walltime=1", *more), workdir="/"))
        return slot.start and (slot.start - NOW) / timedelta(minutes=1)

    assert [minutes(each) for each in ("gpu=3", "gpu=4", "nodes=2/core=3", "nodes=2", "nodes=3")] == [
        0,
        10,
        0,
        10,
        None,
    ]
    assert minutes("nodes=1", "-p", "host='a'") == 10
    assert minutes("gpu=2", "-t", "besteffort") == 60


@pytest.mark.parametrize(
    ("text", "hours"), [("18:00", 4), ("9h00", 19), ("Tomorrow 15:00", 25), ("2026-03-03 14:00", 24)]
)
def test_a_start_is_the_next_such_time(text, hours):
    assert parse_start(text, NOW) == NOW + timedelta(hours=hours)


@pytest.mark.parametrize("text", ["today 9:00", "25:00", "soon", "2020-01-01", "9999-01-01"])
def test_a_start_that_is_past_or_unreadable_is_refused(text):
    with pytest.raises(InputError, match="start"):
        parse_start(text, NOW)
