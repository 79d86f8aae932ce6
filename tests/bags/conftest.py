import pytest

from bag_support import known_run, write_bag


@pytest.fixture(scope="session")
def entries():
    return known_run()


@pytest.fixture(scope="session")
def clean(entries, tmp_path_factory):
    return write_bag(tmp_path_factory.mktemp("bags") / "clean", entries)
