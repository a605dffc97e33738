"""Views of the features. To add one, write its class and give it a line in VIEWS."""

from collections.abc import Callable
from functools import partial

from occ.features.views.base import View
from occ.features.views.form import Characters, FixedPlaces, MakeUp
from occ.features.views.known_bad import KnownBadLine, KnownBadNearness, KnownBadTrees
from occ.features.views.levels import Blanks, LevelMeans, LevelPairs
from occ.features.views.meaning import Embeddings, Vectors
from occ.features.views.numbers import Compressed, Logged, Plain, Residuals, Scaled, Whitened
from occ.features.views.products import Products
from occ.features.views.recent import Changes, Unrest, Window
from occ.features.views.words import MissingWords, Words

VIEWS: dict[str, Callable[[], View]] = {
    "plain": Plain,
    "scaled": Scaled,
    "logged": Logged,
    "compressed": Compressed,
    "whitened": partial(Whitened, locally=False),
    "locally_whitened": Whitened,
    "residuals": Residuals,
    "products": Products,
    "level_means": LevelMeans,
    "level_pairs": LevelPairs,
    "blanks": Blanks,
    "changes": Changes,
    "window": Window,
    "unrest": Unrest,
    "words": partial(Words, topical=False),
    "topical_words": Words,
    "missing_words": MissingWords,
    "embeddings": Embeddings,
    "vectors": Vectors,
    "characters": Characters,
    "make_up": MakeUp,
    "fixed_places": FixedPlaces,
    "known_bad_trees": KnownBadTrees,
    "known_bad_nearness": KnownBadNearness,
    "known_bad_whitened": partial(KnownBadNearness, source="whitened", weighted=False),
    "known_bad_line": KnownBadLine,
    "known_bad_meaning": partial(KnownBadLine, source="embeddings"),
    "known_bad_words": partial(KnownBadLine, source="topical_words"),
}
__all__ = ["VIEWS", "View"]
