import pytest

from soft_locomotion.safety.guards import LateRequestGuard


@pytest.mark.parametrize(("age", "word"), [(0.02, None), (5.0, "5.0 s ago"), (-3.0, "3.0 s ahead")])
def test_a_call_is_refused_if_its_stamp_is_not_of_now(age, word):
    refusal = LateRequestGuard(100.0).refusal(100.1, age)
    assert word in refusal if word else refusal is None


def test_after_a_suspension_even_a_call_with_a_new_stamp_is_refused_for_five_seconds():
    promptness = LateRequestGuard(100.0)
    refused = [bool(promptness.refusal(105.0 + step / 4, 0.0)) for step in range(24)]
    assert refused == [True] * 20 + [False] * 4
