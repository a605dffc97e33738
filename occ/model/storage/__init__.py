"""The model file, and the migrations that open older ones."""

from occ.model.storage.file import FORMAT_VERSION, load_model, save_model

__all__ = ["FORMAT_VERSION", "load_model", "save_model"]
