import pytest

from tests.support.terminal import OARTUI, Terminal, environment


@pytest.fixture
def demo(tmp_path):
    return lambda controlling=True, **env: Terminal(
        [*OARTUI, "--demo"], env=environment(TMPDIR=str(tmp_path), **env), controlling=controlling
    )
