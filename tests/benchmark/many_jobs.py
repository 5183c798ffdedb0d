"""An `oarstat` for queues that no lab holds: it repeats the jobs of a recorded reply under new ids.

Run as a program, with the number of jobs in $JOBS. The recording's array becomes single jobs, so each is a row.
"""

import json
import os
import sys
from pathlib import Path

RECORDED = Path(__file__).parents[1] / "data" / "captures" / "oar-2.5.9"


def install(folder):
    program = folder / "oarstat"
    program.write_text(f'#!/bin/sh\nexec {sys.executable} -S {__file__} "$@"\n')
    program.chmod(0o755)


def main(words, count):
    lines = (RECORDED / "array-view.txt").read_text().splitlines()
    rows = lines[2:]
    if "-V" in words:
        print((RECORDED / "version.txt").read_text(), end="")
    elif "-j" in words:
        records = json.loads((RECORDED / "array-view-full.json").read_text().replace("gpu=", "cpu="))
        ids = [int(word) for word in words[words.index("-j") + 1 :: 2]]
        own = {"array_index": 1, "dependencies": [], "initial_request": "oarsub"}
        copies = {n: {**records[rows[n % len(rows)].split()[0]], "Job_Id": n, "array_id": n, **own} for n in ids}
        print(json.dumps(copies, indent=3))
    elif "stop_time" not in words[-1]:
        print(
            "\n".join([*lines[:2], *(f"{n:<9} {n:<9} 1     {rows[n % len(rows)][26:]}" for n in range(1, count + 1))])
        )


if __name__ == "__main__":
    main(sys.argv[1:], int(os.environ["JOBS"]))
