"""Texts through the real default encoder, which is fetched once, and embeddings that users bring."""

import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import NearestNeighbors

import occ
from occ import AutoOneClass, OccError
from occ.features import encoder
from occ.features.encoder import DEFAULT_ENCODER, Encoder
from occ.metrics import roc_auc
from tests.model.production_line import documents

ASKS = ["please check", "can you look at", "there is a problem with", "i need help with", "what happened to"]
BANKING = ["card", "loan", "account", "mortgage", "balance", "transfer", "deposit", "overdraft", "statement", "savings"]
TICKETS = [f"{ask} {whose} {thing}" for ask in ASKS for whose in ("my", "our", "the") for thing in BANKING]


@pytest.fixture(scope="module")
def default():
    pytest.importorskip("sentence_transformers")
    try:
        return Encoder.named(DEFAULT_ENCODER)
    except OccError as error:
        pytest.skip(str(error))


def test_meaning_tells_new_words_apart_and_each_text_is_embedded_once(default, monkeypatch, tmp_path):
    embedded, cut = [], encoder._pieces
    monkeypatch.setattr(encoder, "_pieces", lambda model, texts: embedded.extend(texts) or cut(model, texts))
    AutoOneClass(embeddings=DEFAULT_ENCODER).fit(TICKETS).save(tmp_path / "m.occ")
    assert len(embedded) == len(set(embedded)) >= len(TICKETS)
    model = occ.load(tmp_path / "m.occ")
    near, far = (
        model.explain([f"please check my {thing}" for thing in things])
        for things in (["payment", "credits", "banking"], ["volcano", "giraffe", "trombone"])
    )
    assert near.outlier_score.max() < far.outlier_score.min()
    assert far.reason.str.contains("the nearest normal text: 'please check").all()
    assert model.model_.schema.encoder == default and len(default.revision) == 40


def test_a_long_document_is_covered_to_its_end(default):
    start = "The bank lent money to the firm. " * 100
    ending, other = (f"{start}{text * 100}" for text in ("Lava ran down the volcano. ", "She plays the violin. "))
    first, second, topic = default.embed([ending, other, "a volcano erupts"])
    assert first @ topic > second @ topic + 0.1


def test_a_model_takes_a_copy_of_its_encoder_and_refuses_another(default, tmp_path, monkeypatch):
    shutil.copytree(default._folder(), tmp_path / "own")
    model = AutoOneClass(embeddings=tmp_path / "own").fit(TICKETS[:110])
    model.save(tmp_path / "m.occ")
    (tmp_path / "own").rename(tmp_path / "moved")
    shutil.copytree(tmp_path / "moved", tmp_path / "own")
    with (tmp_path / "own/tokenizer.json").open("a") as file:
        file.write(" ")
    for memory in (encoder.remembered, encoder._revision_of):
        memory.cache_clear()
    with pytest.raises(OccError, match="very encoder that it was fitted with"):
        occ.load(tmp_path / "m.occ")
    monkeypatch.setenv("OCC_EMBEDDINGS", str(tmp_path / "moved"))
    np.testing.assert_allclose(occ.load(tmp_path / "m.occ").p_value(TICKETS[110:]), model.p_value(TICKETS[110:]))


def test_an_encoder_that_cannot_be_fetched_gets_one_line(run, monkeypatch, tmp_path):
    monkeypatch.setattr(pytest.importorskip("huggingface_hub").constants, "HF_HUB_OFFLINE", True)
    (tmp_path / "good.txt").write_text("\n".join(TICKETS))
    result = run("fit", "good.txt", "--embeddings", "nobody/nothing")
    assert result.exit_code == 1 and result.stderr.count("\n") == 1 and "--embeddings none" in result.stderr


@pytest.mark.parametrize("form", [np.asarray, lambda rows: pd.DataFrame({"vector": list(rows)})])
def test_users_own_embeddings_do_as_well_as_their_nearest_neighbours(default, form):
    others = [
        f"{ask} my {thing}" for ask in ASKS for thing in ("bill", "tax", "pension", "order", "password", "flight")
    ]
    vectors = default.embed([*np.random.default_rng(0).permutation(TICKETS).tolist(), *others])
    good, new, is_other = vectors[:100], vectors[100:], np.arange(80) >= 50
    plain = roc_auc(NearestNeighbors(n_neighbors=5).fit(good).kneighbors(new)[0].mean(axis=1), is_other)
    assert roc_auc(AutoOneClass().fit(form(good)).outlier_score(form(new)), is_other) >= plain


def test_a_batch_of_texts_is_tested_for_a_shift():
    model = AutoOneClass().fit(documents(300))
    clean = documents(300, seed=1)
    drifted = [f"{text} {other[8:60]}" for text, other in zip(clean, documents(300, "farm"), strict=True)]
    assert "'text' has shifted" in " ".join(model.summarise(drifted))
    assert "'text' has shifted" not in " ".join(model.summarise(clean))
