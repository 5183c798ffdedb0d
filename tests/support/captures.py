"""Replies recorded from real schedulers. Each folder's INDEX.tsv says what is true in them."""

import csv
from pathlib import Path

from oartui.model.text import decode
from oartui.transport.base import Reply

CAPTURES = Path(__file__).parents[1] / "data" / "captures"


def recorded(folder, name):
    with open(CAPTURES / folder / "INDEX.tsv", encoding="utf-8", errors="replace", newline="") as index:
        row = next(row for row in csv.reader(index, delimiter="\t", quoting=csv.QUOTE_NONE) if row[0] == name)
    stdout, stderr = (CAPTURES / folder / file for file in (name, f"{name}.stderr"))
    program = next(word for word in row[1].split() if "=" not in word)
    return Reply(
        program, int(row[2]), decode(stdout.read_bytes()), decode(stderr.read_bytes()) if stderr.exists() else ""
    )
