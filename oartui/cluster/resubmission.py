"""Jobs that are run again, together with the steps behind those that failed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from oartui.cluster.changing import Changing
from oartui.cluster.dependants import Behind
from oartui.model.errors import OartuiError
from oartui.model.job import Job
from oartui.model.spec import Plan
from oartui.submission.recover import Rerun


@dataclass(frozen=True, slots=True)
class Resubmission:
    changing: Changing
    reruns: Sequence[Rerun]
    plans: Sequence[Plan]
    behind: Behind

    def send(self, send: Callable[[Plan], Sequence[str]], tell: Callable[[str], None]) -> list[str]:
        """Returns the new ids of the jobs that were named. An error names those that went in."""
        sent: list[tuple[Sequence[Job], Sequence[str]]] = []
        try:
            for sentence in self.behind.sentences():
                tell(sentence)
            for rerun, plan in zip(self.reruns, self.plans, strict=True):
                for note in plan.notes:  # before it is sent
                    tell(note)
                ordered = self.changing.in_order(rerun.jobs, replace(plan, notes=()), sent)
                sent.append((rerun.jobs, send(ordered)))
            for sentence in self.changing.mend(self.behind, sent):
                tell(sentence)
        except OartuiError as error:
            if sent:
                error.args = (f"{error} Submitted before that: {' '.join(i for _, ids in sent for i in ids)}.",)
            raise
        return [job_id for _, ids in sent for job_id in ids]
