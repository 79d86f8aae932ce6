import pytest

from soft_locomotion.control.policy import Policy
from soft_locomotion.safety.policy_check import policy_warning
from support import edited_policy


def test_the_shipped_policy_passes_and_the_baseline_does_not(policy):
    assert policy_warning(policy.metadata) is None
    warning = policy_warning(Policy("go1_rigid").metadata)
    assert "not trained to keep its legs apart, nor on soft ground, so" in warning


@pytest.mark.parametrize(
    ("section", "change", "missed"),
    [
        ("trained", {"slope": [0, 0]}, "on slopes"),
        ("provenance", {"recipe": {"robot": {"least_foot_gap": None}}}, "to keep its legs apart"),
        ("provenance", {"recipe": {"robot": "Go1"}}, "to keep its legs apart"),
        ("provenance", {"recipe": {}}, "to keep its legs apart"),
    ],
)
def test_each_gap_in_training_is_named(tmp_path, section, change, missed):
    path = edited_policy(tmp_path / "policy.onnx", lambda values: values[section].update(change))
    assert f"not trained {missed}, so" in policy_warning(Policy(path).metadata)
