"""Takes keys out of what a server sends back, since servers and proxies echo them."""

import re
from collections.abc import Iterable, Mapping
from urllib.parse import parse_qsl, unquote, urlsplit

HIDDEN = "[hidden]"
SECRET_NAME = re.compile("auth|key|token|secret|cookie", re.IGNORECASE)
# A server that checks no key is given "x", "EMPTY" or "1234".
PLACEHOLDER = re.compile(r".{0,7}|[A-Za-z]{1,15}|\d{1,15}")
# A message may hold only a part of a key. This much of one is no coincidence.
TELLING_LENGTH = 12


class Secrets:
    """The keys in a client's credentials, headers and URL."""

    def __init__(self, keys: Iterable[str], headers: Mapping[str, object], base_url: str) -> None:
        url = urlsplit(base_url)
        named = [*headers.items(), *parse_qsl(url.query)]
        secret = [value for name, value in named if SECRET_NAME.search(name)]
        values = [value.removeprefix("Bearer ") for value in secret if isinstance(value, str)]
        self._keys = {key for key in [*keys, *values, unquote(url.password or "")] if key}
        self.public_url = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"

    def out_of_reply(self, text: str) -> str:
        """Hide whole keys. A placeholder stays, since hiding a common word would change code."""
        for key in self._keys:
            if not PLACEHOLDER.fullmatch(key):
                text = text.replace(key, HIDDEN)
        return text

    def out_of_message(self, text: str) -> str:
        """Hide every key, and every word that holds a part of one."""
        for key in self._keys:
            if len(key) < TELLING_LENGTH:
                text = re.sub(rf"(?<!\w){re.escape(key)}(?!\w)", HIDDEN, text)
                continue
            starts = range(len(key) - TELLING_LENGTH + 1)
            parts = [key[start : start + TELLING_LENGTH] for start in starts]
            words = text.replace(key, HIDDEN).split(" ")
            text = " ".join(HIDDEN if any(p in word for p in parts) else word for word in words)
        return text
