"""Who may call, and how often."""

import hmac
import math
import threading
import time
from hashlib import sha256

from werkzeug.exceptions import Forbidden, TooManyRequests, Unauthorized

from likewise.core.errors import InputError
from likewise.core.settings import Settings


class _Key:
    """With a token bucket that holds a second's worth of requests."""

    def __init__(self, text: str, scopes: set[str], rate: float) -> None:
        self.digest = sha256(text.encode(errors="replace")).digest()
        self.scopes = scopes
        self._rate = rate
        self._size = self._tokens = max(rate, 1)
        self._filled = time.monotonic()
        self._lock = threading.Lock()

    def take_turn(self) -> None:
        with self._lock:
            now = time.monotonic()
            self._tokens = min(self._size, self._tokens + (now - self._filled) * self._rate)
            self._filled = now
            if self._tokens < 1:
                raise TooManyRequests(
                    f"this key is past its limit of {self._rate:g} requests a second (the `rate_limit` setting)",
                    retry_after=math.ceil((1 - self._tokens) / self._rate),
                )
            self._tokens -= 1


class Access:
    def __init__(self, settings: Settings) -> None:
        self._keys = [_Key(text, scopes, settings.rate_limit) for text, scopes in settings.scopes_by_key().items()]
        if not self._keys:
            raise InputError("the API needs a key: set LIKEWISE_API_KEY", field="api_key")

    def scopes(self, text: str) -> set[str]:
        """Empty for an unknown key."""
        key = self._find(text.encode(errors="replace"))
        return key.scopes if key else set()

    def admit(self, authorization: str, scope: str) -> None:
        scheme, _, text = authorization.partition(" ")
        if scheme.lower() != "bearer":
            raise Unauthorized("send the API key as `Authorization: Bearer KEY`")
        key = self._find(text.strip().encode("latin-1", errors="replace"))
        if key is None:
            raise Unauthorized("the API key is not known")
        if scope not in key.scopes:
            raise Forbidden(f"this route needs a key with the {scope} scope")
        key.take_turn()

    def _find(self, text: bytes) -> _Key | None:
        """Digests have one length, and all are compared, so the time taken says nothing about any key."""
        digest, found = sha256(text).digest(), None
        for key in self._keys:
            if hmac.compare_digest(digest, key.digest):
                found = key
        return found
