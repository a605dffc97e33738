"""Seeds and keys derived from names, so that order and parallelism change nothing."""

import hashlib
import json


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def derive_seed(*parts: object) -> int:
    return int(digest(*parts)[:8], 16) >> 1
