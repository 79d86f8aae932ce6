"""What a fitted ground means for a policy."""

import dataclasses
from dataclasses import dataclass

from soft_locomotion.control.policy import Policy
from soft_locomotion.evaluation.training_range import Comparison, TrainingRange
from soft_locomotion.ground.fitting.fit import GroundFit
from soft_locomotion.reports.page import Tone
from soft_locomotion.reports.verdict import Verdict

# The curve's shape is only mentioned.
_JUDGED = ("k_min", "c_down", "mu_k", "sigma_flat", "sigma_cone", "friction", "step")


@dataclass(frozen=True)
class Coverage:
    """Whether a ground lies inside the range that a policy was trained on."""

    inside: bool | None  # None if the measurements cannot tell
    sentence: str
    outside: list[str]
    other_shape: list[str]
    needs_readings: bool = False

    def verdict(self, next_command: str) -> Verdict:
        """Return how the fit's report opens."""
        tone: Tone = "warning" if self.inside is None else "good" if self.inside else "bad"
        return Verdict(tone, self.sentence, next_command)


def against_training(fit: GroundFit, policy: Policy) -> Coverage:
    """Judge by stiffness, damping, friction and thickness, as far as the measurements hold."""
    if policy.metadata.trained is None:
        sentence = f"{policy.path.stem} was imported, and does not say what it was trained on."
        return Coverage(None, sentence, [], [])
    training = TrainingRange(policy.metadata)
    comparisons = list(training.compare_law(fit.ground.contact_law()))
    if fit.size:
        comparisons.append(training.compare_step(fit.size[2]))
    judged = [c for c in comparisons if c.name in _JUDGED]
    outside = [str(c) for c in judged if not c.inside]
    shape = [str(c) for c in comparisons if c.name not in _JUDGED and not c.inside]
    where = f"the range that {policy.path.stem} was trained on"
    if poor := fit.poorly_fitted:
        sentence = f"The law does not follow {poor}, so these figures are only a rough guide."
        return Coverage(None, sentence, outside, shape)
    open_ended = [c for c in judged if _could_be_either(c, fit)]
    if certain := [c for c in judged if not c.inside and c not in open_ended]:
        # An assumed damping follows the stiffness, and is no finding.
        reasons = [c for c in certain if c.name == "k_min" or not _is_assumed(c, fit)] or certain
        sentence = f"This ground lies OUTSIDE {where}: {'; '.join(map(str, reasons))}."
        return Coverage(False, sentence, outside, shape)
    if open_ended:
        name = open_ended[0].name
        sentence = (
            f"The measurements do not tell whether the {fit.PARAMETERS[name][0]} lies inside "
            f"{where}: {fit.undetermined[name]}."
        )
        return Coverage(None, sentence, outside, shape, needs_readings=True)
    kinds = {"c_down": "damping", "mu_k": "friction", "friction": "friction"}
    assumed = " and ".join(kinds[c.name] for c in judged if _is_assumed(c, fit))
    proviso = f", with its {assumed} assumed and not measured" if assumed else ""
    if fit.size and training.met_only_ramps:
        proviso += "; but it was trained only on ramps, not on vertical sides"
    return Coverage(True, f"This ground lies inside {where}{proviso}.", outside, shape)


def _is_assumed(comparison: Comparison, fit: GroundFit) -> bool:
    return comparison.name in fit.undetermined and comparison.name not in fit.intervals


def _could_be_either(comparison: Comparison, fit: GroundFit) -> bool:
    """Whether the value is undetermined, and its interval lies partly inside and partly outside."""
    name = comparison.name
    if name not in fit.undetermined or name not in fit.intervals or comparison.trained is None:
        return False
    (low, high), (least, most) = fit.intervals[name], comparison.trained
    ends_inside = all(dataclasses.replace(comparison, value=end).inside for end in (low, high))
    return not ends_inside and low <= most and high >= least
