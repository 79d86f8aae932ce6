import shutil

import numpy as np
import pytest
import torch

from soft_locomotion import SoftLocomotionError
from soft_locomotion.control.policy import Policy
from soft_training.ranks import choose_device
from soft_training.recipe import load_recipe
from soft_training.request import Request
from soft_training.run import train
from soft_training.trainer import Progress, Trainer
from support import DATA, TINY_RECIPE

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize(
    ("device", "message"),
    [("gpu", "unknown device 'gpu'; choose cpu, cuda"), ("cuda:99", "(use|is no) cuda:99")],
)
def test_a_device_that_is_not_there_is_refused_before_anything_is_written(
    tmp_path, device, message
):
    with pytest.raises(SoftLocomotionError, match=message):
        train(Request(tmp_path / "run", str(TINY_RECIPE), device=device))
    assert not (tmp_path / "run").exists()


@needs_gpu
def test_the_gpu_learns_what_the_processor_does():
    recipe = load_recipe(TINY_RECIPE)
    learner = recipe.learner.model_copy(update={"bfloat16": False})
    recipe = recipe.model_copy(update={"learner": learner})

    def change_of_weights(device):
        trainer = Trainer(recipe, Progress(0, None), device=choose_device(device))
        weights = trainer.agent.actor.layers[0].weight
        assert weights.device.type == device
        before = weights.detach().clone()
        trainer.iterate()
        return (weights.detach() - before).cpu()

    expected, found = change_of_weights("cpu"), change_of_weights("cuda")
    assert (found - expected).norm() < 0.02 * expected.norm()


@needs_gpu
def test_a_run_moves_between_the_gpu_and_the_processor(tmp_path):
    out, iterations = shutil.copytree(DATA / "run_v1", tmp_path / "run"), 4
    for device in ("cuda", "cpu", "cuda"):
        saved = torch.load(out / "checkpoint.pt", weights_only=True)
        assert {tensor.device.type for tensor in saved["agent"].values()} == {"cpu"}
        minutes = (saved["progress"]["seconds"] + 0.01) / 60
        before, iterations = (
            iterations,
            train(Request(out, None, minutes, None, True, device=device)).iterations,
        )
        assert iterations > before
        # Loading checks the file's network against the trainer's own answers.
        assert np.isfinite(Policy(out / "policy.onnx").metadata.examples[0].action).all()
