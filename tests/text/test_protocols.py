"""The corpora, the three scenarios and the preset."""

import zipfile

import numpy as np
import pytest
from scipy import sparse
from scipy.io import savemat

from occ import OccError, make_detector
from occ.data.catalogue import catalogue
from occ.data.corpora import read_corpus
from occ.data.library import load_dataset, save_user_dataset
from occ.data.text import inverse_document_frequency, unit_rows
from occ.metrics import roc_auc
from occ.study.compute import UnitComputer
from occ.study.plan import build_detector, plan_units
from occ.study.scenarios import NEWSGROUP_CATEGORIES, split_of, tasks_of
from occ.study.spec import load_spec
from tests.text.corpus import METHODS, topic_corpus

CORPUS = topic_corpus([100, 60, 40])


def class_counts(rows):
    return np.bincount(CORPUS.labels[rows], minlength=3).tolist()


@pytest.mark.parametrize(
    ("scenario", "tasks", "train", "test"),
    [
        ("text_multi", 3, [10, 60, 40], None),
        ("text_single", 6, [100, 3, 0], None),
        ("text_semi", 3, [0, 30, 20], [50, 30, 20]),
    ],
)
def test_splits_hold_the_shares_of_the_paper(scenario, tasks, train, test):
    task, *others = tasks_of(CORPUS, scenario)
    split = split_of(CORPUS, task, 0, 0)
    scored = split.train if test is None else split.test
    assert len(others) == tasks - 1
    assert class_counts(split.train) == train
    assert split.is_outlier.tolist() == (CORPUS.labels[scored] == task.outlying[0]).tolist()
    assert set(scored) != set(split_of(CORPUS, task, 1, 0).train if test is None else split_of(CORPUS, task, 1, 0).test)
    if test is None:
        assert split.test is None
    else:
        assert class_counts(split.test) == test
        assert not set(split.train) & set(split.test)


@pytest.mark.parametrize("scenario", ["text_multi", "text_single", "text_semi"])
def test_newsgroup_tasks_pair_every_two_categories(scenario):
    category = {label: name for name, labels in NEWSGROUP_CATEGORIES.items() for label in labels}
    tasks = tasks_of(topic_corpus([2] * 20, name="20ng"), scenario)
    pairs = {(category[label], category[task.outlying[0]]) for task in tasks for label in task.normal}
    assert sorted(category) == list(range(20))
    assert len(tasks) == len({task.name for task in tasks}) == len(pairs) == 20
    assert all(normal != outlying for normal, outlying in pairs)


def test_a_corpus_of_one_class_is_refused_with_the_reason():
    with pytest.raises(OccError, match="two classes"):
        save_user_dataset(topic_corpus([30]))
        plan_units(load_spec("park2022", datasets=["topics"]))


def test_the_preset_holds_table_2():
    spec = load_spec("park2022")
    models = {entry.name: build_detector(entry) for entry in spec.detectors}
    assert [entry.name for entry in spec.detectors if entry.in_ensembles] == METHODS
    assert [models[name].k for name in ("knn", "fast_abod", "lof", "bagged_lof", "bagged_knn")] == [5, 10, 20, 20, 5]
    assert all(model.k == int(name.removeprefix("knn_k")) for name, model in models.items() if name not in METHODS)


def test_a_study_scores_as_the_unsupervised_mode_in_python():
    save_user_dataset(CORPUS)
    spec = load_spec("park2022", datasets=["topics"], detectors=["knn"], scenarios=["text_single"], repeats=1)
    [result] = UnitComputer(spec)(plan_units(spec).iloc[0].to_dict())
    split = split_of(CORPUS, tasks_of(CORPUS, "text_single")[0], 0, spec.seed)
    rows = unit_rows(CORPUS.rows, inverse_document_frequency(CORPUS.rows))[split.train]
    assert result["roc_auc"] == roc_auc(make_detector("knn").fit(rows).training_scores_, split.is_outlier) > 0.8


def test_the_cluto_recipe_drops_small_classes_and_then_rare_terms(tmp_path):
    counts = np.zeros((202, 3), np.uint8)
    counts[:, 0], counts[[0, 201], 1], counts[[0, 1], 2] = 200, 1, 1
    savemat(tmp_path / "x.mat", {"dtm": sparse.csc_array(counts), "classid": np.r_[[4] * 200, 7, 7]})
    corpus = read_corpus(catalogue()["classic"][0], [tmp_path / "x.mat"])
    assert corpus.classes == ("4",)
    assert corpus.rows.toarray().tolist() == counts[:200, [0, 2]].tolist()


def test_the_bbc_recipe_reads_numbered_articles_only(tmp_path):
    with zipfile.ZipFile(tmp_path / "bbc.zip", "w") as archive:
        archive.writestr("bbc/sport/001.txt", "Goal for £5m, a goal".encode("latin-1"))
        archive.writestr("bbc/tech/001.txt", "a chip for goal lines")
        archive.writestr("bbc/README.txt", "chip lines")
    corpus = read_corpus(catalogue()["bbc"][0], [tmp_path / "bbc.zip"])
    assert corpus.classes == ("sport", "tech")
    assert corpus.rows.toarray().tolist() == [[1, 2], [1, 1]]


@pytest.mark.mirror
@pytest.mark.parametrize(
    ("name", "shape", "classes"),
    [
        ("bbc", (2225, 17002), 5),
        ("la12", (6279, 21604), 6),
        ("classic", (7094, 12009), 4),
        ("ohscal", (11162, 11465), 10),
        ("reviews", (3932, 18426), 4),
        ("reuters", (8293, 18933), 3),
        ("20ng", (18846, 26214), 20),
    ],
)
def test_corpora_have_their_documented_shapes(name, shape, classes):
    corpus = load_dataset(name)
    assert (corpus.rows.shape, len(corpus.classes)) == (shape, classes)
