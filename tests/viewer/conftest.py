import pytest

from soft_locomotion.robot.description import go1
from soft_locomotion.viewer.opening import open_view
from support import wait_until
from tabs import Tab


@pytest.fixture
def view():
    with open_view(0, "Test", go1()) as view:
        yield view


@pytest.fixture
def tab(view):
    with Tab(view.server.url) as tab:
        wait_until(lambda: view.is_watched)
        yield tab
