"""The jobs of workflow engines, told by their names and by where they put their logs."""

import posixpath
import re
from functools import lru_cache
from typing import NamedTuple

_UUID = re.compile(r"(?:.*_)?([0-9a-f]{8})(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_RULE_LOG = re.compile(r".*/(?:rule|group)_([^/]+)/(?:(.+)/)?[0-9_]+\.log")
_NEXTFLOW_FOLDER = re.compile(r"(.*)/[0-9a-f]{2}/[0-9a-f]{30}")
_NEXTFLOW_NAME = re.compile(r"nf-(.+?)(?:_\((.*)\))?")
_SUBMITIT_LOG = re.compile(r"(.*)/[0-9_]+_0_log\.out")


class Workflow(NamedTuple):
    engine: str
    run: str
    """A key that all the jobs of one workflow run share."""
    title: str
    step: str | None
    values: str | None = None
    """What tells this job from others of its step."""


def workflow_of(name: str | None, workdir: str | None, stdout: str | None) -> Workflow | None:
    """Recognise a workflow's job. This runs for every job of a long queue, so the cheap tests come first."""
    if not name:
        return None
    if name.startswith("nf-"):
        return _of_nextflow(name, workdir or "")
    if len(name) >= 36 and _UUID.fullmatch(name):
        rule = _RULE_LOG.fullmatch(stdout or "")
        title = posixpath.basename(workdir or "") or "snakemake"
        return Workflow("Snakemake", name, title, rule[1], rule[2]) if rule else None
    if stdout and stdout.endswith("_0_log.out") and (log := _SUBMITIT_LOG.fullmatch(stdout)):
        folder = re.sub(r"/(\.submitit/)?[0-9_]+$", "", log[1])  # each job may have a folder, named by its id
        return Workflow("submitit", folder, posixpath.basename(folder), name)
    return None


@lru_cache(maxsize=4096)
def _of_nextflow(name: str, workdir: str) -> Workflow | None:
    folder = _NEXTFLOW_FOLDER.fullmatch(workdir)
    task = _NEXTFLOW_NAME.fullmatch(name)
    if folder is None or task is None:
        return None
    title = posixpath.basename(folder[1].removesuffix("/work")) or "nextflow"
    return Workflow("Nextflow", folder[1], title, task[1], task[2])
