"""Bearer secrets, of which only a digest is stored."""

import hashlib
import secrets


def new_token(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(24)}"


def digest(token: str) -> str:
    """A fast hash is enough: unlike a password, 192 random bits cannot be guessed."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
