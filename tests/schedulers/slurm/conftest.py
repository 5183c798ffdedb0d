import pytest

from oartui.schedulers.slurm.scheduler import Slurm
from oartui.settings.values import Settings
from tests.support.recorded_slurm import RecordedSlurm


@pytest.fixture
def site():
    return RecordedSlurm()


@pytest.fixture
def slurm(site):
    return Slurm(site, Settings())
