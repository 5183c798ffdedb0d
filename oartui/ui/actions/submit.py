"""Opening the form."""

from collections.abc import Sequence

from oartui.cluster.cluster import Cluster
from oartui.submission.draft import Draft
from oartui.ui.form.screen import FormScreen
from oartui.ui.kit.job_list import Selection


def submit_new(selection: Selection) -> None:
    context = selection.context
    defaults = context.settings.defaults
    cluster = context.session.cluster
    draft = Draft(dict(defaults), defaults=defaults, option_fields=cluster.option_fields)
    context.show(form_for(selection, cluster, draft))


def form_for(selection: Selection, cluster: Cluster, fresh: Draft) -> FormScreen:
    """With what was typed before into the form for the same jobs, which is never lost."""
    context = selection.context
    purpose = repr([([job.id for job in rerun.jobs], rerun.spec, rerun.notes) for rerun in fresh.reruns])
    draft = context.carried.drafts.setdefault((cluster.name, purpose), fresh)

    def submitted(ids: Sequence[str]) -> None:
        selection.view.unmark([job.key for rerun in draft.reruns for job in rerun.jobs])
        selection.view.show_submitted(cluster, ids)

    return FormScreen(context, cluster, draft, submitted)
