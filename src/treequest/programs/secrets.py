"""Keeping keys from a model's code, and out of what it prints."""

import os
import re
from collections.abc import Collection, Iterable, Mapping

MASK = "[secret]"

_SECRET_NAME = re.compile(
    r"(KEYS?|TOKEN|SECRETS?|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?)(_|\d*$)"
    r"|(^|_)(PASS|AUTH|AUTHORIZATION|PAT|DSN|COOKIE|JWT|HEADERS|WEBHOOK|CONNECTION_STRING)(_|$)|_PWD$",
    re.IGNORECASE,
)
_SECRET_VALUE = re.compile(r"://[^/\s]*@|^(sk-|gh[pousr]_|github_pat_|hf_|xox.-|AKIA|AIza)[\w-]{12}|PRIVATE KEY-----")
_PASSWORD_IN_URL = re.compile(r"(://[^/\s:@]*:)([^/\s@]+)@")
_SETTING = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?([\w.]+)[ \t]*[=:][ \t]*(?:"((?:\\.|[^"])*)"|'([^']*)'|(.*?)(?:[ \t]+#.*)?[ \t]*$)""",
    re.MULTILINE,
)
_SHORTEST_PART = 8
# The shortest value that is masked, by whether it is a key and whether it is a number.
_SHORTEST = {(True, False): 5, (True, True): 8, (False, False): 8, (False, True): 16}


def is_secret(name: str, value: str) -> bool:
    return bool(_SECRET_NAME.search(name) or _SECRET_VALUE.search(value))


def environment_without_keys(keep: Collection[str] = ()) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name in keep or not is_secret(name, value)}


class Secrets:
    """The keys in an environment, and every value of some `.env` files that is not a number or a short word.

    `public` has words that must stay readable, such as the name of a score.
    """

    def __init__(self, environment: Mapping[str, str], env_files: Iterable[str], public: str = "") -> None:
        settings = [(name, value) for name, value in environment.items() if is_secret(name, value)]
        for text in env_files:
            settings += [(name, "".join(value)) for name, *value in _SETTING.findall(text.replace("\r", ""))]
        # With whether to mask a value's head or tail alone, to which test runners shorten a long text.
        values: dict[str, bool] = {}
        for name, value in settings:
            is_key = is_secret(name, value)
            for part in (*value.replace("\\n", "\n").split("\n"), *(one[1] for one in _PASSWORD_IN_URL.findall(value))):
                if len(part) >= _SHORTEST[is_key, bool(re.fullmatch(r"[-+\d.e]+", part))] and part not in public:
                    values[part] = is_key and "://" not in part
        self._values = sorted(values.items(), key=lambda pair: -len(pair[0]))

    def mask(self, text: str) -> str:
        for value, in_parts in self._values:
            text = text.replace(value, MASK)
            if in_parts and (value[:_SHORTEST_PART] in text or value[-_SHORTEST_PART:] in text):
                for length in range(len(value) - 1, _SHORTEST_PART - 1, -1):
                    text = text.replace(value[:length], MASK).replace(value[-length:], MASK)
        return _PASSWORD_IN_URL.sub(rf"\1{MASK}@", text)
