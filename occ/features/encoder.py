"""Sentence embeddings from a pretrained model, by its name on the Hugging Face hub or from a folder.

No code from the hub is run, and no text leaves the machine.
"""

import hashlib
import importlib.util
import itertools
import logging
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np

from occ.errors import OccError, import_extra
from occ.steps import step

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_FILES = {
    "allow_patterns": ["*.json", "*.txt", "*.model", "*.safetensors"],
    "ignore_patterns": ["onnx/*", "openvino/*"],
}
_MOST_REMEMBERED = 50_000
_BLOCK = 1000


def _downloaded(name: str, revision: str | None) -> Path:
    hub = import_extra("huggingface_hub", "text")
    import_extra("huggingface_hub.utils", "text").disable_progress_bars()
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    with suppress(Exception):  # a copy that is already here needs no network
        if any(
            (folder := Path(hub.snapshot_download(name, revision=revision, local_files_only=True, **_FILES))).glob(
                "*.safetensors"
            )
        ):
            return folder
    try:
        return Path(hub.snapshot_download(name, revision=revision, **_FILES))
    except Exception as error:  # the hub's client passes on those of HTTP and of the file system
        raise OccError(
            f"Cannot fetch the encoder {name!r} ({type(error).__name__}). Check its name and the network, "
            "or fit with --embeddings FOLDER or --embeddings none."
        ) from None


@cache
def _revision_of(folder: Path) -> str:
    """A hash of the weights and the tokeniser, so that a copy in another place is the same encoder."""
    total = hashlib.sha256()
    for path in sorted([*folder.rglob("*.safetensors"), *folder.glob("tokenizer.json")]):
        with path.open("rb") as file:
            total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()[:32]


@cache
def _loaded(folder: Path) -> Any:
    library, logs = import_extra("sentence_transformers", "text"), import_extra("transformers", "text").logging
    logs.set_verbosity_error()
    logs.disable_progress_bar()
    try:
        return library.SentenceTransformer(
            str(folder), trust_remote_code=False, local_files_only=True, model_kwargs={"use_safetensors": True}
        )
    except Exception as error:
        raise OccError(
            f"{folder} is no encoder that can be loaded safely: {str(error).strip().splitlines()[0][:200]}"
        ) from None


@cache
def remembered(weights: str) -> dict[str, np.ndarray]:
    """Texts that this process has embedded, so that folds, judges and repeats embed none twice."""
    return {}


def _pieces(model: Any, texts: list[str]) -> list[list[str]]:
    """Each text in pieces of like length that the model can take whole."""
    room, pieces = min(model.max_seq_length, 256) - 8, [[text] for text in texts]
    if long := [at for at, text in enumerate(texts) if len(text) > room]:
        found = model.tokenizer(
            [texts[at] for at in long], add_special_tokens=False, return_offsets_mapping=True, truncation=False
        )
        for at, spans in zip(long, found["offset_mapping"], strict=True):
            count = -(-len(spans) // room) or 1
            cuts = [0, *(spans[len(spans) * part // count][0] for part in range(1, count)), None]
            pieces[at] = [texts[at][start:end] for start, end in itertools.pairwise(cuts)]
    return pieces


@step("sentence_encoder")
@dataclass(frozen=True)
class Encoder:
    """`revision` is the hub's commit, if it came from there, and `weights` a hash that any copy must match."""

    name: str
    revision: str | None
    weights: str

    @classmethod
    def named(cls, name: str | None) -> Self | None:
        """By default OCC_EMBEDDINGS, or else the usual encoder if the extra `text` is installed."""
        installed = importlib.util.find_spec("sentence_transformers") is not None
        name = name or os.environ.get("OCC_EMBEDDINGS") or (DEFAULT_ENCODER if installed else "none")
        if name.lower() == "none":
            return None
        if (folder := Path(name).expanduser()).is_dir():
            return cls(str(folder.resolve()), None, _revision_of(folder.resolve()))
        folder = _downloaded(name, None)
        return cls(name, folder.name, _revision_of(folder))

    def _folder(self) -> Path:
        """OCC_EMBEDDINGS may name a copy, for a machine that has no network or has it elsewhere."""
        copies = [Path(place).expanduser() for place in (os.environ.get("OCC_EMBEDDINGS"), self.name) if place]
        for folder in (
            folder for folder in copies if folder.is_dir() and _revision_of(folder.resolve()) == self.weights
        ):
            return folder
        if self.revision and _revision_of(folder := _downloaded(self.name, self.revision)) == self.weights:
            return folder
        raise OccError(
            f"The model needs the very encoder that it was fitted with, and {self.name} is missing or has "
            "changed. Name a copy's folder in OCC_EMBEDDINGS."
        )

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """Rows of length 1. A long text is the mean of its pieces."""
        from rich.console import Console
        from rich.progress import track

        known = remembered(self.weights)
        if len(known) > _MOST_REMEMBERED and not known.keys() >= set(texts):
            known.clear()
        new = sorted(set(texts) - set(known), key=len)
        starts, is_long = range(0, len(new), _BLOCK), sum(map(len, new)) > 500_000
        if is_long and not sys.stderr.isatty():
            print(f"Embedding {len(new):,} texts.", file=sys.stderr)
        for start in track(
            starts, "Embedding texts", console=Console(stderr=True), transient=True, disable=not is_long
        ):
            model, block = _loaded(self._folder()), new[start : start + _BLOCK]
            pieces = _pieces(model, block)
            vectors = model.encode(
                [piece for own in pieces for piece in own], normalize_embeddings=True, show_progress_bar=False
            )
            sums = np.add.reduceat(vectors, np.cumsum([0, *map(len, pieces[:-1])]))
            known.update(zip(block, sums / np.linalg.norm(sums, axis=1, keepdims=True), strict=True))
        return np.array([known[text] for text in texts], float)
