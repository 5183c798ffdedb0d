"""Opening the form."""

from functools import partial

from oartui.cluster.cluster import Cluster
from oartui.submission.draft import Draft
from oartui.ui.form.screen import FormScreen
from oartui.ui.kit.job_list import Selection


def submit_new(selection: Selection) -> None:
    context = selection.context
    defaults = context.settings.defaults
    context.show(form_for(selection, context.session.cluster, Draft(dict(defaults), defaults=defaults)))


def form_for(selection: Selection, cluster: Cluster, fresh: Draft) -> FormScreen:
    """With what was typed before into the form for the same jobs, which is never lost."""
    context = selection.context
    purpose = f"{fresh.title} {fresh.values.get('array')}"
    draft = context.carried.drafts.setdefault((cluster.name, purpose), fresh)
    return FormScreen(context, cluster, draft, partial(selection.view.show_submitted, cluster))
