"""The compiled training of the two small networks, against torch and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

from occ import make_detector
from occ.detectors.neural import autoencoder, deep_svdd
from occ.geometry.lanes import transposed_blocks

BY_TORCH = "cpu:0"  # any device but "cpu" trains by torch


@pytest.mark.parametrize("name", ["autoencoder", "deep_svdd"])
def test_network_loss_falls(name):
    rng = np.random.default_rng(0)
    model = make_detector(name, hidden=16).fit(rng.normal(size=(200, 2)) @ rng.normal(size=(2, 6)))
    assert model.loss_curve_[-1] < model.loss_curve_[0] / 5
    assert model.training_scores_.std() > 0.1 * model.training_scores_.mean()


def test_autoencoder_reaches_the_training_error_of_bfgs():
    rng = np.random.default_rng(0)
    X = np.tanh(rng.normal(size=(300, 3)) @ rng.normal(size=(3, 8)))
    mapped = 2 * (X - X.min(axis=0)) / np.ptp(X, axis=0) - 1
    encoder, decoder = autoencoder._initial_weights(8, 3, 0)

    def error(weights):
        codes = np.tanh(np.c_[mapped, np.ones(300)] @ weights[:27].reshape(3, 9).T)
        return ((codes @ weights[27:51].reshape(3, 8) + weights[51:] - mapped) ** 2).mean()

    curve = make_detector("autoencoder", hidden=3).fit(X).loss_curve_
    start = np.r_[encoder.ravel(), decoder.ravel(), mapped.mean(axis=0)]
    assert curve[-1] < 1.1 * optimize.minimize(error, start, method="BFGS", options={"maxiter": len(curve)}).fun


def test_deep_svdd_equals_a_plain_torch_network():
    torch = pytest.importorskip("torch")

    X = np.random.default_rng(0).random((60, 7))
    ours = make_detector("deep_svdd", hidden=12, epochs=20).fit(X)
    rows = torch.tensor((X - X.min(axis=0)) / np.ptp(X, axis=0), dtype=torch.float32)
    layers = []
    for weights in deep_svdd._initial_weights(7, 12, 0):
        linear = torch.nn.Linear(*weights.shape[::-1], bias=False)
        linear.weight.data = torch.tensor(weights, dtype=torch.float32)
        layers += [linear, torch.nn.BatchNorm1d(len(weights), eps=1e-4, affine=False), torch.nn.LeakyReLU(0.01)]
    network, centre = torch.nn.Sequential(*layers[:-2]), torch.tensor(ours.centre_, dtype=torch.float32)
    optimiser = torch.optim.Adam(network.parameters(), lr=1e-3, weight_decay=5e-7)
    for _ in range(20):
        optimiser.zero_grad()
        (network(rows) - centre).square().sum(dim=1).mean().backward()
        optimiser.step()
    assert_allclose(ours.training_scores_, (network.eval()(rows) - centre).square().sum(dim=1).detach(), rtol=1e-3)


@pytest.mark.parametrize(
    ("count", "trained", "columns", "hidden"), [(3, 3, 1, 1), (70, 60, 5, 7), (1000, 850, 13, 18), (900, 440, 70, 2)]
)
def test_autoencoder_has_the_losses_and_gradient_of_torch(count, trained, columns, hidden):
    pytest.importorskip("torch")
    rng = np.random.default_rng(0)
    rows = np.c_[rng.uniform(-1, 1, (count, columns)), np.ones(count)].astype(np.float32)
    weights = rng.normal(size=hidden * (2 * columns + 1) + columns).astype(np.float32)
    ours = autoencoder._evaluate(transposed_blocks(rows, min(count, autoencoder.BLOCK)), count, trained, weights)
    for value, expected in zip(ours, autoencoder._by_torch(rows, trained, "cpu")(weights), strict=True):
        assert_allclose(value, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(("name", "epochs"), [("autoencoder", 8), ("deep_svdd", 3)])
@pytest.mark.parametrize(("shape", "hidden"), [((17, 3), 2), ((530, 9), 22)])
def test_a_torch_device_gives_the_same_network(name, epochs, shape, hidden):
    pytest.importorskip("torch")
    X = np.random.default_rng(0).normal(size=shape)
    ours, theirs = (make_detector(name, hidden=hidden, epochs=epochs, device=at).fit(X) for at in ("cpu", BY_TORCH))
    assert_allclose(ours.loss_curve_, theirs.loss_curve_, rtol=1e-3)
    assert_allclose(ours.training_scores_, theirs.training_scores_, rtol=1e-2)
