import json


def watched(folder, model, **settings):
    """A watched folder, with its model beside its settings."""
    folder.mkdir(parents=True, exist_ok=True)
    model.save(folder / "model.occ")
    settings = {"model": "model.occ", "quiet_seconds": 0} | settings
    (folder / "watch.toml").write_text("".join(f"{name} = {json.dumps(value)}\n" for name, value in settings.items()))
    return folder


def records(folder):
    """In the order of scoring."""
    return [json.loads(path.read_text())["batch"] for path in sorted(folder.glob("scored/records/*.json"))]
