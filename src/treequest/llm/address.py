"""Where a chat's requests go, and with which credentials."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from treequest.common.wording import printable
from treequest.llm.errors import LONGEST_QUOTE, ChatRefused

_OPENAI = "https://api.openai.com/v1"
_SECRET_NAME = re.compile(r"key|token|auth|secret|sig|code", re.I)


@dataclass(frozen=True, kw_only=True, repr=False)
class Address:
    """What the user gave. Whatever is left to the environment is read where and when a request is made."""

    base_url: str | None = None
    api_key: str | Callable[[], str] | None = None
    client: Any = None
    headers: Mapping[str, str] = field(default_factory=dict)
    query: Mapping[str, object] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        if self.client is not None:
            raise TypeError(
                "A Chat with a client of yours cannot go to another process, since openai clients do not pickle. "
                "Build the client and the Chat inside the generator, or give base_url and api_key."
            )
        return vars(self)

    @property
    def url(self) -> str:
        if self.client is not None:
            return str(self.client.base_url)
        return self.base_url or os.environ.get("OPENAI_BASE_URL") or _OPENAI

    @property
    def public_url(self) -> str:
        """The URL without the parts that may hold a secret."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}".rstrip("/")

    @property
    def key_source(self) -> str:
        """Where the user has to put a key that the server will take."""
        if self.client is not None:
            return "of your client"
        if self.api_key:
            return "in the api_key argument"
        if self.base_url is None:
            return "in OPENAI_API_KEY"
        return "in the api_key argument: with a base_url argument, OPENAI_API_KEY is never sent"

    def key(self) -> str:
        """The key for a request that is made now. A user's client has its own."""
        if self.client is not None:
            return ""
        key = ((self.api_key() if callable(self.api_key) else self.api_key) or "").strip()
        if self.base_url is None:
            key = key or os.environ.get("OPENAI_API_KEY", "").strip()
            if not key and not os.environ.get("OPENAI_BASE_URL"):
                raise ChatRefused("No model server is set. Set OPENAI_API_KEY or OPENAI_BASE_URL, or pass a base_url.")
        if not (key.isascii() and key.isprintable()):
            raise ChatRefused("The API key holds a line break or a character outside ASCII. Copy it again.")
        return key

    def quote(self, said: object, key: str) -> str:
        """What a server said, in one short line and without the secrets that it may have echoed."""
        parts = urlsplit(self.url)
        named = [*self.headers.items(), *self.query.items(), *parse_qsl(parts.query)]
        secrets = [key, parts.password, getattr(self.client, "api_key", None)]
        secrets += [str(value).removeprefix("Bearer ") for name, value in named if _SECRET_NAME.search(name)]
        text = str(said)
        for secret in filter(None, secrets):
            text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])", "[key]", text)
        return printable(text)[:LONGEST_QUOTE].rstrip(".")
