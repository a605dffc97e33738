"""The two networks never form a dense batch. Here they meet versions that do."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.preprocessing import StandardScaler

from occ import make_detector
from occ.detectors.neural.deep_autoencoder import reconstruction_step
from occ.geometry.columns import Standardiser
from tests.text.corpus import documents

torch = pytest.importorskip("torch")
ROWS = documents(60)
STANDARD = StandardScaler().fit_transform(ROWS.toarray())


@pytest.mark.parametrize("rows", [ROWS, ROWS.toarray()], ids=["sparse", "dense"])
def test_the_expanded_loss_and_its_gradients_equal_autograd_on_a_dense_batch(rows):
    from occ.detectors.neural.minibatches import shuffled_epochs, tensor

    [[batch]] = shuffled_epochs(Standardiser.of(rows)(rows), 1, 60, np.random.default_rng(0), "cpu")
    target = tensor(STANDARD[np.random.default_rng(0).permutation(60)], "cpu")
    rng = np.random.default_rng(1)
    codes, decoder = (tensor(rng.normal(size=(count, 5)), "cpu").requires_grad_() for count in ROWS.shape)
    expected = (codes @ decoder.T - target).square().sum()
    (expected / 2).backward()
    error, code_slopes, decoder_slopes = reconstruction_step(batch, codes.detach(), decoder.detach())
    assert error == pytest.approx(expected.item(), rel=1e-5)
    assert_allclose(code_slopes, codes.grad, atol=2e-3)
    assert_allclose(decoder_slopes, decoder.grad, atol=2e-3)


@pytest.mark.parametrize(("count", "size"), [(60, 256), (60, 59), (7, 2)])
def test_an_epoch_holds_every_row_once_and_no_batch_of_one(count, size):
    from occ.detectors.neural.minibatches import shuffled_epochs

    centred = Standardiser.of(ROWS)(ROWS[:count])
    batches = list(next(shuffled_epochs(centred, 1, size, np.random.default_rng(0), "cpu")))
    assert min(batch.count for batch in batches) >= 2
    assert sum(batch.squared_length for batch in batches) == pytest.approx((STANDARD[:count] ** 2).sum())


def test_the_autoencoder_scores_the_error_of_a_dense_reconstruction():
    model = make_detector("deep_autoencoder", epochs=30).fit(ROWS[:40])
    standard = StandardScaler().fit(ROWS[:40].toarray()).transform(ROWS.toarray())
    codes, rebuilt = standard[:, model.columns_], np.zeros(ROWS.shape)
    for matrix, bias in model.layers_:
        codes = np.maximum(codes @ matrix + bias, 0)
    rebuilt[:, model.columns_] = codes @ model.decoder_[:, :-1].T + model.decoder_[:, -1]
    assert [len(bias) for _, bias in model.layers_] == [64, 32, 32, 64]
    assert_allclose(model.outlier_score(ROWS), ((standard - rebuilt) ** 2).sum(axis=1))


def test_the_autoencoder_learns_a_relation_between_columns():
    rng = np.random.default_rng(0)
    rows = np.outer(rng.normal(size=1000), np.ones(6)) + 0.05 * rng.normal(size=(1000, 6))
    model = make_detector("deep_autoencoder", epochs=30).fit(rows)
    assert model.loss_curve_[-1] < 0.3 * model.loss_curve_[0]
    assert model.predict([[1, 1, 1, 1, 1, 1], [0.5, -0.5, 0.5, -0.5, 0.5, -0.5]]).tolist() == [1, -1]


def test_the_projection_lowers_equation_9():
    def objective(epochs):
        model = make_detector("kurtosis_iforest", share=1.0, outputs=10, epochs=epochs).fit(ROWS)
        return np.mean((1 - np.tanh(StandardScaler().fit_transform(ROWS @ model.weights_) ** 4 / 2)) / 2)

    assert objective(60) < objective(1) - 0.02


@pytest.mark.parametrize("name", ["deep_autoencoder", "kurtosis_iforest"])
def test_only_the_seed_decides_the_scores(name):
    before = torch.get_rng_state()
    first, again, other = (
        make_detector(name, epochs=3, random_state=seed).fit(ROWS).training_scores_ for seed in (1, 1, 2)
    )
    assert first.tolist() == again.tolist() != other.tolist()
    assert torch.equal(before, torch.get_rng_state())
