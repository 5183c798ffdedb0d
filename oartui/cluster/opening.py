"""From the settings to a scheduler on a transport."""

import os
from dataclasses import replace

from oartui.cluster import Cluster
from oartui.config import Settings, load_settings
from oartui.model.errors import InputError
from oartui.schedulers import check_name, scheduler_class
from oartui.schedulers.detection import detect
from oartui.transport.base import Transport
from oartui.transport.local import LocalTransport


def connect(
    scheduler: str | None = None, *, read_only: bool = False, config: str | os.PathLike[str] | None = None
) -> Cluster:
    """Open the scheduler of that name, or else the one that is installed and answers.

    With `read_only`, every change raises `RefusedError`. `config` is a settings file to use instead of the user's.
    """
    return open_cluster(load_settings(config), scheduler, read_only)


def chosen_scheduler(settings: Settings, asked: str | None) -> str | None:
    """The name from the caller, the environment or the settings; None leaves it to detection."""
    if settings.scheduler:
        try:
            check_name(settings.scheduler)
        except InputError as error:
            raise settings.error("scheduler", str(error)) from None
    name = asked or os.environ.get("OARTUI_SCHEDULER") or settings.scheduler
    return check_name(name) if name else None


def open_transport(settings: Settings) -> Transport:
    return LocalTransport(settings.timeout)


def open_cluster(
    settings: Settings, scheduler: str | None = None, read_only: bool = False, transport: Transport | None = None
) -> Cluster:
    name = chosen_scheduler(settings, scheduler)
    settings = replace(settings, read_only=read_only or settings.read_only)
    transport = transport or open_transport(settings)
    if name:
        return Cluster(scheduler_class(name)(transport, settings))
    return Cluster(*detect(transport, settings, transport.user))
