import importlib.util
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import IsolationForest

import occ
from occ import AutoOneClass, OccError
from occ.data import text
from occ.detectors import REGISTRY, LocalProcess
from occ.ensemble import auto, fusion
from tests.model.production_line import documents, faulty_rows, good_rows
from tests.platform.lab import FIXTURES

BATCH = pd.concat([good_rows(200, 1), faulty_rows("new line", 5), faulty_rows("bore", 5)], ignore_index=True)


def test_a_saved_model_gives_the_same_verdicts_and_holds_no_pickle_or_class_name(line_model, line_model_file):
    pd.testing.assert_frame_equal(occ.load(line_model_file).explain(BATCH), line_model.explain(BATCH))
    with zipfile.ZipFile(line_model_file) as archive:
        document = archive.read("model.json").decode()
        assert json.loads(document)["format"] == 2 and '"kind": "local_process", "version": 1' in document
        assert "LocalProcess" not in document and '_":' not in document
        for name in set(archive.namelist()) - {"model.json"}:
            assert np.load(archive.open(name), allow_pickle=False).dtype != object


@pytest.mark.parametrize("name", REGISTRY)
def test_every_detector_can_be_saved(name, tmp_path):
    detector = occ.make_detector(name)
    if hasattr(detector, "batch_size") and importlib.util.find_spec("torch") is None:
        pytest.skip("needs torch")
    model = AutoOneClass(detector=detector.set_params(epochs=3) if hasattr(detector, "epochs") else detector)
    model.fit(good_rows(110)).save(tmp_path / "m.occ")
    pd.testing.assert_frame_equal(occ.load(tmp_path / "m.occ").explain(BATCH), model.explain(BATCH))


def test_an_outside_class_works_in_python_and_is_refused_a_file(tmp_path):
    model = AutoOneClass(detector=IsolationForest(n_estimators=20, random_state=0)).fit(good_rows(110))
    assert model.predict(faulty_rows("new line", 1)) == -1
    with pytest.raises(OccError, match=r"IsolationForest cannot be saved .* pickle"):
        model.save(tmp_path / "m.occ")
    assert not list(tmp_path.glob("*.occ"))


def test_better_defaults_leave_stored_models_alone(line_model, line_model_file, monkeypatch):
    monkeypatch.setattr(auto, "MEMBERS", [])
    monkeypatch.setattr(LocalProcess.__init__, "__defaults__", (5, "euclidean", 1.0, 0.5, 2.0, 0.05))
    monkeypatch.setattr(fusion.HarmonicTails.__init__, "__defaults__", (0.5, 0.9))
    monkeypatch.setattr(fusion.SoftMaximum.__init__, "__defaults__", (5.9,))
    np.testing.assert_array_equal(occ.load(line_model_file).outlier_score(BATCH), line_model.outlier_score(BATCH))
    old = FIXTURES / "v1/models/table"
    np.testing.assert_allclose(
        occ.load(old / "model.occ").p_value(pd.read_csv(old / "rows.csv")), pd.read_csv(old / "scores.csv").p_value
    )


def test_a_changed_tokeniser_is_noticed_in_either_format(tmp_path, monkeypatch):
    AutoOneClass().fit(documents(110)).save(tmp_path / "m.occ")
    honest = text.tokenise
    monkeypatch.setattr(text, "tokenise", lambda document: [term[:-1] for term in honest(document)])
    for path in (tmp_path / "m.occ", FIXTURES / "v1/models/text/model.occ"):
        with pytest.raises(OccError, match="no longer gives the scores"):
            occ.load(path)


def rewritten(source, target, old, new):
    with zipfile.ZipFile(source) as before, zipfile.ZipFile(target, "w") as after:
        for name in before.namelist():
            after.writestr(
                name, before.read(name).decode().replace(old, new) if name == "model.json" else before.read(name)
            )
    return target


def test_a_model_from_other_versions_loads_only_if_its_check_rows_agree(line_model_file, tmp_path, monkeypatch):
    older = rewritten(line_model_file, tmp_path / "old.occ", f'"{np.__version__}"', '"1.26.4"')
    assert occ.load(older).predict(faulty_rows("bore", 1)) == -1
    score = LocalProcess._outlier_scores
    monkeypatch.setattr(LocalProcess, "_outlier_scores", lambda *arguments: 1.01 * score(*arguments))
    with pytest.raises(OccError, match=rf"saved with .*numpy 1\.26\.4.*this is .*numpy {np.__version__}"):
        occ.load(older)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 2', '"format": 7', "has format 7"),
        ('"kind": "tails"', '"kind": "os.system"', "a step that this occ lacks"),
    ],
)
def test_a_later_format_or_step_is_refused(line_model_file, tmp_path, old, new, message):
    with pytest.raises(OccError, match=message):
        occ.load(rewritten(line_model_file, tmp_path / "new.occ", old, new))


@pytest.mark.parametrize("kept", [0, 0.5, 0.999])
def test_a_truncated_model_gets_one_clear_line(line_model_file, tmp_path, kept):
    data = line_model_file.read_bytes()
    (tmp_path / "cut.occ").write_bytes(data[: int(kept * len(data))])
    with pytest.raises(OccError, match=r"^[^\n]*cut short or damaged[^\n]*$"):
        occ.load(tmp_path / "cut.occ")


def test_a_failed_save_leaves_the_old_model(line_model, tmp_path, monkeypatch):
    def disk_full(*_, **__):
        raise OSError("No space left on device")

    (tmp_path / "m.occ").write_bytes(b"old")
    monkeypatch.setattr(np, "save", disk_full)
    with pytest.raises(OSError, match="No space"):
        line_model.save(tmp_path / "m.occ")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]
