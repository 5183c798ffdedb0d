"""Marking what oartui says of logs against their INDEX.tsv: `python -m tests.support.scoring FOLDER`."""

import csv
import math
import sys
from datetime import timedelta
from pathlib import Path

from oartui.cluster.reading.explain import explain
from oartui.diagnosis.details.explanation import explanation_of
from oartui.settings.values import Settings


def explained(path, exit_code=None, elapsed=None, walltime=None):
    spans = [None if seconds is None else timedelta(seconds=float(seconds)) for seconds in (elapsed, walltime)]
    return explanation_of(*explain(str(path), Settings(), exit_code, *spans))


def cases(folder):
    with (folder / "INDEX.tsv").open(encoding="utf-8") as index:
        return [(folder / row["file"], row) for row in csv.DictReader(index, delimiter="\t", quoting=csv.QUOTE_NONE)]


def fault_in_cause(path, row):
    found = explained(path, int(row["exit"])).diagnosis
    return None if found and row["quote"] in (found.evidence or "") else f"quotes {found and found.evidence!r}"


def fault_in_calm(path, row):
    found = explained(path, 0)
    return f"alarms: {found.flags} {found.diagnosis}" if found.flags or found.diagnosis else None


def fault_in_forecast(path, row):
    """Where the index has no time left, the verdict and the fraction are compared."""
    found = explained(path, None, row["age"], row["walltime"]).progress
    remaining = found.remaining.total_seconds() if found and found.remaining else None
    if row["verdict"] == "no forecast":
        return None if remaining is None else f"wrong: forecasts {found}"
    if remaining is None:
        return "silent"
    if row.get("remaining"):
        is_right = abs(remaining / float(row["remaining"]) - 1) <= 0.25
    else:
        is_right = found.fits == (row["verdict"] == "fits") and abs(found.fraction - float(row["fraction"])) < 0.03
    return None if is_right else f"wrong: {found}"


def fault_in_metrics(path, row):
    found = explained(path, 0).metrics
    for name, _, text in (pair.rpartition("=") for pair in row["last_values"].split("; ")):
        wanted = float(text.rstrip("%"))
        value = found.get(name)
        if value is None or not (math.isclose(value, wanted, rel_tol=1e-6) or (math.isnan(value) and wanted != wanted)):
            return f"{name} is {value} in {found}"
    return None


JUDGES = {
    "deaths": fault_in_cause,
    "silent": fault_in_cause,
    "healthy": fault_in_calm,
    "progress": fault_in_forecast,
    "metrics": fault_in_metrics,
}

if __name__ == "__main__":
    for kind, judge in JUDGES.items():
        faults = {path.name: judge(path, row) for path, row in cases(Path(sys.argv[1]) / kind)}
        print(f"{kind}: {sum(fault is None for fault in faults.values())} of {len(faults)}")
        for name, fault in faults.items():
            if fault:
                print(f"  {name}: {fault}")
