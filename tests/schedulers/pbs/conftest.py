import os

import pytest

from oartui.cluster.cluster import Cluster
from oartui.settings.values import Settings
from oartui.transport.local import LocalTransport
from tests.support.pbs_replies import BACKENDS
from tests.support.pbs_standins import install


def only(*flavours):
    return pytest.mark.parametrize("standins", flavours, indirect=True)


@pytest.fixture(params=BACKENDS)
def standins(request, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)
    return install(tmp_path, request.param)


def connect(standins):
    return Cluster(BACKENDS[standins.flavour](LocalTransport(), Settings()))


@pytest.fixture
def cluster(standins):
    return connect(standins)
