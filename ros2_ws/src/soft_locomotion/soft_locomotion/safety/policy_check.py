"""What a policy's own record says against running it on a robot."""

from soft_locomotion.control.contract import Metadata


def policy_warning(metadata: Metadata) -> str | None:
    """Return what its last training left out, if anything. None does not prove it sound."""
    robot = metadata.provenance.recipe.get("robot")
    keeps_legs_apart = isinstance(robot, dict) and robot.get("least_foot_gap")
    lessons = {
        "to keep its legs apart": keeps_legs_apart,
        "on soft ground": metadata.trained.k_min,
        "on slopes": any(metadata.trained.slope),
    }
    if missed := [lesson for lesson, taught in lessons.items() if not taught]:
        return (
            f"this policy was not trained {', nor '.join(missed)}, so the robot may fall; "
            "docs/training.md says how to make one for the robot"
        )
    return None
