"""Signs what Delta stores and later trusts, so that an edited or planted file is ignored."""

import hmac
import os
from contextlib import suppress

from delta_core.base.storage import private_dir, signing_key_file, write_atomically

_KEY_BYTES = 32


def sign(text: str) -> str:
    """Returns the signature of `text` under the user's key."""
    return hmac.new(_load_key(), text.encode(), "sha256").hexdigest()


def is_signed(text: str, signature: str) -> bool:
    return hmac.compare_digest(signature.encode(), sign(text).encode())


def _load_key() -> bytes:
    """The user's key. A missing or damaged one is replaced, which voids all that it signed."""
    file = signing_key_file()
    with suppress(FileNotFoundError):
        key = file.read_bytes()
        if len(key) == _KEY_BYTES:
            return key
    key = os.urandom(_KEY_BYTES)
    private_dir(file.parent)
    write_atomically(file, key)
    return key
