import torch

from soft_training.soap import Soap


def descend(make_optimiser, shape, gradient, steps):
    weights = torch.zeros(shape).flatten()
    optimiser = make_optimiser(weights)
    for _ in range(steps):
        weights.grad = gradient(weights.view(shape)).flatten()
        optimiser.step()
    return weights.view(shape)


def adam(weights):
    return torch.optim.Adam([weights], 0.02, betas=(0.9, 0.99))


def test_a_bias_moves_as_under_adam():
    def gradient(bias):
        return (bias - torch.tensor([1.0, -2.0, 0.5])) ** 3

    found = descend(lambda bias: Soap([(bias, [(3,)])], 0.02), (3,), gradient, 30)
    torch.testing.assert_close(found, descend(adam, (3,), gradient, 30))


def test_correlated_inputs_are_fitted_far_sooner_than_by_adam():
    torch.manual_seed(0)
    lags = torch.randn(1, 400) + 0.05 * torch.randn(8, 400)
    truth = 0.5 * torch.randn(5, 8)

    def gradient(weights):
        return (weights - truth) @ lags @ lags.T / 400

    found = descend(lambda weights: Soap([(weights, [(5, 8)])], 0.02), (5, 8), gradient, 200)
    assert (found - truth).norm() < 0.1 * truth.norm()
    assert (descend(adam, (5, 8), gradient, 200) - truth).norm() > 0.3 * truth.norm()


def test_a_matrix_without_gradient_stays():
    found = descend(lambda weights: Soap([(weights, [(2, 3)])], 0.02), (2, 3), torch.zeros_like, 25)
    assert not found.any()
