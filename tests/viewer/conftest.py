import pytest

from soft_locomotion.viewer.opening import open_view
from soft_locomotion.viewer.server import url
from support import wait_until
from tabs import Tab


@pytest.fixture
def view():
    with open_view(0, "Test") as view:
        yield view


@pytest.fixture
def tab(view):
    with Tab(url(view.server)) as tab:
        wait_until(lambda: view.is_watched)
        yield tab
