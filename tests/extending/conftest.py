import sys

import pytest

from soft_training.observations import OBSERVATIONS
from soft_training.tasks.rewards import REWARD_TERMS


@pytest.fixture
def forget_plugins(monkeypatch):
    """Return what makes the process as a new one; that is also done after the test."""
    shipped = dict(REWARD_TERMS)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def forget():
        OBSERVATIONS.clear()
        REWARD_TERMS.clear()
        REWARD_TERMS.update(shipped)

    yield forget
    forget()
