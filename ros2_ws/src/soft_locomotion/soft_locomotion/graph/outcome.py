"""Whether a run has failed, judged alike under `ros2 launch` and `soft-locomotion launch`."""

import signal


def has_failed(node: str, returncode: int, was_asked_to_end: bool) -> bool:
    """Return whether a node's end makes the launch exit with a status other than 0.

    Args:
        node: its executable's name.
        returncode: its exit status, or minus the signal that ended it.
        was_asked_to_end: whether the graph was already being stopped.
    """
    if node == "viewer":  # it only shows the run, so nothing is lost with it
        return False
    # A node that is still starting has no handler yet, and the signal itself ends it.
    return returncode != 0 and not (
        was_asked_to_end and -returncode in (signal.SIGINT, signal.SIGTERM)
    )
