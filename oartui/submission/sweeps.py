"""One job per row of a table. Every row is rendered and checked before the first is sent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from oartui.model.errors import InputError, OartuiError, RefusedError, UnclearSubmissionError
from oartui.model.spec import JobSpec, Plan, Receipt
from oartui.model.tasks import ranges_text
from oartui.model.wording import counted, listed
from oartui.submission.tables import read_table


@dataclass(frozen=True, slots=True)
class Sweep:
    plans: Sequence[Plan]
    """Row 1 first."""
    notes: Sequence[str]


def prepare_sweep(spec: JobSpec, table_path: str, prepare: Callable[[JobSpec], Plan]) -> Sweep:
    from oartui.submission.templates import load_template  # Jinja takes 25 ms

    name = spec.template or (spec.script if str(spec.script).lower().endswith(".j2") else None)
    if name is None:
        raise InputError("A sweep needs a template, whose variables its columns fill.", "sweep")
    template = load_template(str(name))
    table = read_table(table_path, template.variables)
    if both := [variable for variable in table.rows[0].values if variable in spec.variables]:
        raise InputError(f"{both[0]} is given both as a variable and as a column of {table_path}.", "sweep")
    plans = []
    problems = []
    blanks = []
    for number, row in enumerate(table.rows, 1):
        values = {key: text for key, text in row.values.items() if text or template.variables[key] is None}
        if "" in values.values():
            blanks.append(number)
        try:
            plans.append(prepare(replace(spec, variables={**spec.variables, **values})))
        except InputError as error:
            problems.append((f"row {number} (line {row.line})", error))
    if len(problems) == len(table.rows) and len({str(error) for _, error in problems}) == 1:
        raise problems[0][1]
    if problems:
        details = "".join(f"\n  {where}: {error}" for where, error in problems[:10])
        raise InputError(
            f"Nothing was submitted: {counted(len(problems), 'row')} of {table_path} cannot be.{details}", "sweep"
        )
    notes = [*table.notes, *list(dict.fromkeys(note for plan in plans for note in plan.notes))[:10]]
    if blanks:
        notes.append(f"Empty cells are passed as empty text, in rows {ranges_text(blanks)}.")
    return Sweep([replace(plan, notes=()) for plan in plans], notes)


@dataclass(slots=True)
class Account:
    """What became of each row, by its number."""

    total: int
    skipped: frozenset[int] = frozenset()
    """Sent at an earlier try."""
    sent: dict[int, Receipt] = field(default_factory=dict)
    failed: dict[int, OartuiError] = field(default_factory=dict)

    @property
    def ids(self) -> list[str]:
        return [job_id for receipt in self.sent.values() for job_id in receipt.ids]

    @property
    def unclear(self) -> list[int]:
        return [row for row, error in self.failed.items() if isinstance(error, UnclearSubmissionError)]

    def summary(self) -> str:
        refused = [row for row, error in self.failed.items() if isinstance(error, RefusedError)]
        left = sorted(set(range(1, self.total + 1)) - {*self.sent, *self.unclear, *refused} - self.skipped)
        parts = (("Submitted", list(self.sent)), ("Refused", refused), ("Unclear", self.unclear), ("Not sent", left))
        return " ".join(
            f"{what}: {'rows' if len(rows) > 1 else 'row'} {ranges_text(rows)}." for what, rows in parts if rows
        )

    def line(self, row: int) -> str:
        outcome = f"job {listed(self.sent[row].ids)}" if row in self.sent else self.failed[row]
        return f"row {row}/{self.total}: {outcome}"


def send_sweep(sweep: Sweep, send: Callable[[Plan], Receipt], account: Account, goes_on: Callable[[int], bool]) -> None:
    """Past a refused row, but not past an outage or a doubt. `goes_on` is told each row that has been answered."""
    for row, plan in enumerate(sweep.plans, 1):
        if row in account.skipped:
            continue
        try:
            account.sent[row] = send(plan)
        except OartuiError as error:
            account.failed[row] = error
        except KeyboardInterrupt:
            account.failed[row] = UnclearSubmissionError("Interrupted while it was being sent.")
        if not goes_on(row) or (row in account.failed and not isinstance(account.failed[row], RefusedError)):
            return
