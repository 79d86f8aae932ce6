import pytest

from soft_locomotion.safety.modes import Mode, Status
from soft_locomotion.viewer import status as module
from soft_locomotion.viewer.status import StatusLine


@pytest.mark.parametrize(
    ("mode", "reason", "shown"),
    [
        (
            Mode.EMERGENCY_STOP,
            "cannot lie_down while emergency_stop: it fell; call clear_estop",
            "Lie was refused during a stop: it fell; press Clear stop",
        ),
        (
            Mode.STANDING_UP,
            "cannot walk while standing_up: it has to be standing",
            "Walk was refused while standing up: it has to be standing",
        ),
        (Mode.WALKING, "no file lie_down.yaml", "Ground was refused: no file lie_down.yaml"),
    ],
)
def test_a_refusal_names_buttons_and_goes_after_a_while(monkeypatch, mode, reason, shown):
    line = StatusLine()
    line.show(Status(mode), "")
    line.refuse("Ground", reason)
    assert line.for_page()["lines"] == [shown]
    later = module.time.monotonic() + 10.0
    monkeypatch.setattr(module.time, "monotonic", lambda: later)
    assert line.for_page()["lines"] == []


def test_a_refusal_goes_with_the_mode_that_it_was_about():
    line = StatusLine()
    line.refuse("Mode", "cannot walk while standing_up: it has to be standing")
    line.show(Status(Mode.STANDING), "")
    assert line.for_page()["lines"] == []
