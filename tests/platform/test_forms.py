import pytest

from occ.errors import OccError
from occ.workflows.forms import form_folder, input_path, output_path, spec_from_form

SPEC = 'datasets = ["bundled"]\ndetectors = [{}]'


def test_empty_fields_keep_the_presets_values():
    spec = spec_from_form({"study": "demo", "name": "", "datasets": None, "criteria": "", "detectors": "lof, knn"})
    assert (spec.name, spec.datasets, len(spec.criteria)) == ("demo", ["bundled", "generated"], 4)
    assert [entry.name for entry in spec.detectors] == ["lof", "knn"]


def test_specs_come_only_from_the_configured_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("OCC_SPECS", str(tmp_path / "specs"))
    (tmp_path / "specs").mkdir()
    for path in (tmp_path / "outside.toml", tmp_path / "specs/inside.toml"):
        path.write_text(SPEC.format('"knn"'))
    (tmp_path / "specs/link.toml").symlink_to(tmp_path / "outside.toml")
    assert spec_from_form({"study": "inside.toml"}).name == "inside"
    for study in ("../outside.toml", str(tmp_path / "outside.toml"), "link.toml"):
        with pytest.raises(OccError, match=r"Unknown study|not inside"):
            spec_from_form({"study": study})


def test_a_form_cannot_name_code():
    (form_folder("specs") / "own.toml").write_text(SPEC.format('{name = "own", source = "sklearn.svm:OneClassSVM"}'))
    with pytest.raises(OccError, match="may not name code"):
        spec_from_form({"study": "own.toml"})
    with pytest.raises(OccError, match=r"detectors\.name"):
        spec_from_form({"study": "demo", "detectors": "sklearn.svm:OneClassSVM"})


@pytest.mark.parametrize("name", ["../secret.csv", "{}/secret.csv", "link.csv", "a\0.csv", ".", ""])
def test_paths_stay_inside_the_folder_of_files(occ_home, name):
    folder = form_folder("files")
    (occ_home / "secret.csv").touch()
    (folder / "link.csv").symlink_to(occ_home / "secret.csv")
    for reach in (input_path, lambda name: output_path(name, ".csv", replace=True)):
        with pytest.raises(OccError, match="not inside"):
            reach(name.format(occ_home))


def test_a_folder_of_texts_may_not_link_outside(occ_home):
    texts = form_folder("files") / "texts"
    texts.mkdir()
    assert input_path("texts") == texts
    (texts / "link.txt").symlink_to(occ_home / "secret.txt")
    with pytest.raises(OccError, match="not inside"):
        input_path("texts")


def test_a_file_is_overwritten_only_on_request():
    (form_folder("files") / "good.csv").touch()
    with pytest.raises(OccError, match="exists"):
        output_path("good.csv", ".csv", replace=False)
    with pytest.raises(OccError, match="must end in"):
        output_path("good.csv", ".occ", replace=True)
    assert output_path("good.csv", ".csv", replace=True).exists()


def test_a_file_beside_a_spec_is_never_imported_for_a_form_but_a_preset_may_name_ours():
    (form_folder("specs") / "never.py").write_text("raise SystemExit('imported')")
    for entry in ('{name = "own", source = "never:Own"}', '{name = "own", source = "never:Own", folder = ""}'):
        (form_folder("specs") / "own.toml").write_text(f'extends = "adbench"\nrepeats = 0\ndetectors = [{entry}]')
        with pytest.raises(OccError, match="may not name code"):
            spec_from_form({"study": "own.toml"})
    assert spec_from_form({"study": "auto"}).detector("adengine").source


def test_one_error_names_every_mistake_in_a_form():
    fields = {"name": "a b", "datasets": "glas, wine, vehicel", "detectors": "knm, lof", "criteria": "best"}
    with pytest.raises(OccError, match="demo has 6 mistakes") as error:
        spec_from_form({"study": "demo", "scenarios": "typ1", **fields})
    for words in ("cannot name a study", "'glass'", "'vehicle'", "'knn'", "not 'best'", "'type1'"):
        assert words in str(error.value)
