"""Fine-tuning: starting from the networks of a policy file, or from a whole earlier run."""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from soft_locomotion.control.contract import Provenance, TrainedRanges
from soft_locomotion.control.policy import Policy
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.paths import user_path
from soft_locomotion.files.resources import preset_names
from soft_locomotion.files.settings import parse_settings
from soft_training.checkpoint import CHECKPOINT_NAME, POLICY_NAME, load_checkpoint
from soft_training.export import copy_policy_weights, is_export_of
from soft_training.migration import upgrade_stored_recipe
from soft_training.networks import Agent
from soft_training.recipe import Recipe, load_recipe, read_layers

_INHERITED_FROM_LEARNER = (
    "actor",
    "estimator",
    "critic",
    "added_observations",
    "critic_observation",
    "critic_details",
    "mirror_symmetry",
)
_SKILLS = {"climbing.share", "commands.run_share", "robot.shoves_per_second", "robot.held_share"}


@dataclass(frozen=True)
class Parent:
    """What a run starts from. Only a run's folder has the whole agent, with its critics."""

    policy: Policy
    agent: dict[str, Any] | None

    @classmethod
    def load(cls, name: str) -> "Parent":
        """Return the run in that folder, or else the policy of that file or name."""
        folder = user_path(name)
        if not folder.is_dir():
            return cls(Policy(name), None)
        policy, path = Policy(folder / POLICY_NAME), folder / CHECKPOINT_NAME
        saved = load_checkpoint(path)
        _require_its_observations(policy)
        if not is_export_of(policy, parse_settings(Recipe, saved["recipe"], path), saved["agent"]):
            raise SoftLocomotionError(
                f"{policy.path} is not the policy of the checkpoint beside it; "
                "give --from that file instead of the folder"
            )
        return cls(policy, saved["agent"])

    def __post_init__(self) -> None:
        if self.policy.metadata.origin:
            raise SoftLocomotionError(
                f"{self.policy.path} was imported, and its network is not one that this trainer "
                "can go on with; train it further where it was made, or start --from go1_soft"
            )

    @property
    def provenance(self) -> Provenance:
        """How its policy was made."""
        assert self.policy.metadata.provenance
        return self.policy.metadata.provenance

    @property
    def trained(self) -> TrainedRanges:
        """What its policy has met."""
        assert self.policy.metadata.trained
        return self.policy.metadata.trained

    def initialise(self, agent: Agent) -> None:
        """Copy the parent's weights into `agent`."""
        if self.agent is None:
            copy_policy_weights(agent, self.policy)
        else:
            agent.load_state_dict(self.agent)


def recipe_for(parent: Parent, config: str, base: str) -> Recipe:
    """Return the recipe for fine-tuning. Refuse one that sets what has to come from the parent."""
    recipe = load_recipe(config, base)
    _require_its_observations(parent.policy)
    inherited = _without_new_skills(inherit_from_policy(recipe, parent.policy), parent, config)
    stated = {key for changes in read_layers(config, base)[1:] for key in _dotted_keys(changes)}
    stated = {key for key in stated if key.startswith(("control.", "learner."))}
    if "control.target_speed_limit" in stated:  # it has no part in what the parent has learned
        limit = {"target_speed_limit": recipe.control.target_speed_limit}
        inherited = inherited.model_copy(
            update={"control": inherited.control.model_copy(update=limit)}
        )
    if clashes := [key for key in stated if attrgetter(key)(recipe) != attrgetter(key)(inherited)]:
        raise SoftLocomotionError(
            f"the recipe {config} sets {', '.join(sorted(clashes))}, which --from takes from "
            f"{parent.policy.path}; leave that out of the recipe, or train without --from"
        )
    deviation, usual = (each.learner.first_deviation for each in (recipe, load_recipe(base)))
    if parent.agent and "learner.first_deviation" in stated and deviation != usual:
        raise SoftLocomotionError(
            f"the recipe {config} sets learner.first_deviation, but a run's folder brings its "
            "own; leave it out of the recipe, or give --from the policy file"
        )
    return inherited


def _without_new_skills(recipe: Recipe, parent: Parent, config: str) -> Recipe:
    """Leave out what the parent never practised, unless the user's own recipe asks for it.

    It would come at full difficulty at once, and a short run would lose more than it gains.
    """
    theirs = _recipe_of(parent.policy)
    asked = () if config in preset_names("recipes") else _dotted_keys(read_layers(config)[-1])
    for key in _SKILLS - set(asked):
        unpractised = attrgetter(key)(theirs)
        if not (theirs.climbing.is_used if key == "climbing.share" else unpractised):
            section, name = key.split(".")
            values = getattr(recipe, section).model_copy(update={name: unpractised})
            recipe = recipe.model_copy(update={section: values})
    return recipe


def _require_its_observations(policy: Policy) -> None:
    """Refuse a policy whose added observations are missing, or have changed since."""
    if (recipe := _recipe_of(policy)).learner.added_observations:
        copy_policy_weights(Agent(recipe), policy)


def _recipe_of(policy: Policy) -> Recipe:
    stored = upgrade_stored_recipe(Parent(policy, None).provenance.recipe)
    return parse_settings(Recipe, stored, policy.path)


def _dotted_keys(values: dict[str, Any]) -> Iterator[str]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from (f"{key}.{inner}" for inner in _dotted_keys(value))
        else:
            yield key


def inherit_from_policy(recipe: Recipe, policy: Policy) -> Recipe:
    """Return `recipe` with the gains, observation and network sizes that `policy` has."""
    theirs = _recipe_of(policy)
    learner = {name: getattr(theirs.learner, name) for name in _INHERITED_FROM_LEARNER}
    changes = {"control": theirs.control, "learner": recipe.learner.model_copy(update=learner)}
    return recipe.model_copy(update=changes)
