"""Passwords and keys, made on first use. Only the standard library is needed, so it also runs before any install.

python -m occ.services.secrets docker/.env
"""

import base64
import os
import secrets
import sys
from pathlib import Path

from occ.files import write_text

SECRET_BYTES = {
    "OCC_ADMIN_PASSWORD": 12,
    "OCC_JWT_SECRET": 64,
    "OCC_SESSION_KEY": 32,
    "OCC_POSTGRES_PASSWORD": 24,
    "OCC_REDIS_PASSWORD": 24,
    "OCC_STORE_SECRET": 24,
}


def write_private(path: Path, text: str) -> None:
    write_text(path, text, 0o600)


def ensure_secrets(path: Path) -> None:
    """Writes NAME=value lines that only their owner can read. A file that exists gains those that it lacks."""
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    values = {name: secrets.token_hex(size) for name, size in SECRET_BYTES.items()}
    values["OCC_FERNET_KEY"] = base64.urlsafe_b64encode(os.urandom(32)).decode()
    known = {line.partition("=")[0].strip() for line in lines}
    if new := [f"{name}={value}" for name, value in values.items() if name not in known]:
        write_private(path, "\n".join([*lines, *new, ""]))


if __name__ == "__main__":
    ensure_secrets(Path(sys.argv[1]))
