"""Takes credentials out of what is to be handed on.

They are known by where they stand: in a URL, behind a name such as `password`, or in SQL that
sets one. A value found so is then removed wherever else it turns up.
"""

import functools
import re
from typing import Any, Literal

# How eagerly to match. In `code`, `token = next()` is no credential, and changing it does harm.
Kind = Literal["text", "options", "code"]

PLACEHOLDER = "REDACTED"
_TOKEN_LENGTH = 16
_NAME = (
    r"(?:password\d?|passwd|passphrase|secret|token|(?:api|access|secret|private|file)[_-]?key"
    r"|(?<![a-z])(?:pass|pw|(?-i:pwd)|auth|credentials?)|(?<=_)pwd"
    r"|(?<=[?&])(?:sig|key)|(?<=[?&-])signature)"
)
_QUOTED = (
    r"""(?P<quote>\\?["'])(?P<value>(?:(?P=quote){2}|(?!(?P=quote))(?:\\.|[^\\\n])){1,500})"""
    r"(?P=quote)"
)
_BARE = r"""(?P<value>(?:(?!#sha256=)[^\s"'&(\\])++)(?!\()"""
_URL = re.compile(r"\b([a-z][a-z0-9+]{0,20}://)([^/\s\"]{1,500})@", re.I)
_SQL = rf"(?:IDENTIFIED\s+(?:(?:WITH|VIA)\s+\S+\s+)?(?:BY|AS|USING)\s*|PASSWORD\s*\(\s*){_QUOTED}"
_SET_PASSWORD = rf"SET\s+PASSWORD\s+FOR\s+\S+\s*=\s*{_QUOTED}"
_TEXT = (
    _SQL,
    _SET_PASSWORD,
    rf"{_NAME}[ \t]*+[=:]?[ \t]*+(?<=[ \t=:]){_QUOTED}",
    rf"{_NAME}={_BARE}",
)
_PATTERNS: dict[Kind, tuple[str, ...]] = {
    "text": _TEXT,
    # To the end of the line, also of one that is commented out.
    "options": (
        rf"^[#; \t]*[\w.-]*{_NAME}[ \t]*=[ \t]*+(?![\"']|\{{\{{)"
        r"(?P<value>(?:(?!\{%).)+(?<=\S))",
        *_TEXT,
    ),
    "code": (
        _SQL,
        _SET_PASSWORD,
        rf"(?:^\+?|[{{,;*]|\b(?:local|export|define)\b)[ \t]*+[\w.-]{{0,60}}{_NAME}[\"']?[ \t=:]+"
        + _QUOTED,
        rf"(?:(?<![\w-])(?:--|-D)[\w-]{{0,60}}|[?&][\w-]{{0,60}}){_NAME}={_BARE}",
        rf"^\+(?:export )?[\w-]{{0,60}}{_NAME}=(?P<value>[^\s;(),\"']+)$",
    ),
}
_COMPILED = {k: [re.compile(p, re.I | re.M) for p in some] for k, some in _PATTERNS.items()}
_HINT = re.compile(r"pass|pw|secret|token|key|auth|cred|sig|identified", re.I)
_IS_NAME = re.compile(rf"{_NAME}$", re.I)
# One word of a command line, whose value may hold spaces.
_ARGUMENT = re.compile(rf"(?:--\w+=)?[\w.-]*{_NAME}=(?P<value>.+)", re.I | re.S)
# Switches, and what a program fills in.
_NO_SECRET = re.compile(
    rf"on|off|[01]|true|false|yes|no|force\w*|{PLACEHOLDER}.*|%[-.\d]*\w|\?|[$:]\w+|\$?\{{.*\}}|\s*\.\..*",
    re.I,
)
# As passwords these are replaced where they stand. Elsewhere they are the words that they are.
_COMMON = re.compile(
    r".{,5}|sysbench|mariadbd?|mysqld|sqldyno|sbtest|innodb|myisam|memory|default|packaged"
    r"|password|secret|server|client|localhost|benchmark|[0-9.]{,7}",
    re.I | re.S,
)
# A record could not be read if these changed.
_STRUCTURE = frozenset(("kind", "status", "schedule", "purpose", "metric", "marks", "code"))
# In prose, `unexpected token 'SELECT'` looks like a credential, so nothing is learnt from these.
_PROSE = frozenset(("subject", "reason", "warnings", "notes", "explanation", "history"))


class Redactor:
    """Different credentials get different placeholders, so variants that differ in one stay two."""

    def __init__(self) -> None:
        self._placeholders: dict[str, str] = {}
        self._sought: set[str] = set()
        self._string = functools.lru_cache(maxsize=10_000)(self._redacted_string)

    def text(self, text: str, kind: Kind = "text", *, learn: bool = True) -> str:
        def replace(match: re.Match[str]) -> str:
            if kind == "code" and match["value"] == "password":  # as in a program's usage text
                return match[0]
            start, end = (at - match.start() for at in match.span("value"))
            return match[0][:start] + self._hidden(match["value"], learn) + match[0][end:]

        if "://" in text:
            text = _URL.sub(self._without_user, text)
        for secret in sorted(self._sought, key=len, reverse=True):
            text = text.replace(secret, self._placeholders[secret])
        for pattern in _COMPILED[kind] if _HINT.search(text) else ():
            text = pattern.sub(replace, text)
        return text

    def json(self, value: Any, key: str = "", learn: bool = True) -> Any:
        learn = learn and key not in _PROSE
        if isinstance(value, dict):
            # A key can be a variant's name.
            return {
                self._string(k, learn) if "=" in k else k: self.json(v, k, learn)
                for k, v in value.items()
            }
        if isinstance(value, list):
            if key == "settings" and len(value) == 2 and isinstance(value[0], str):
                return [value[0], self.json(value[1], value[0], learn)]
            return [self.json(item, key, learn) for item in value]
        if not isinstance(value, str) or key in _STRUCTURE:
            return value
        return self._hidden(value, learn) if _IS_NAME.search(key) else self._string(value, learn)

    def _redacted_string(self, text: str, learn: bool) -> str:
        if match := _ARGUMENT.fullmatch(text):
            return text[: match.start("value")] + self._hidden(match["value"], learn)
        return self.text(text, learn=learn)

    def _without_user(self, match: re.Match[str]) -> str:
        """Over ssh a user's name is needed and no secret. Over HTTP it may be a token."""
        user, colon, password = match[2].partition(":")
        if not colon and "http" not in match[1].lower():
            return match[0]
        self._hidden(password, True)
        if len(user) >= _TOKEN_LENGTH:
            self._hidden(user, True)
        return match[1]

    def _hidden(self, value: str, learn: bool) -> str:
        if not value or _NO_SECRET.fullmatch(value):
            return value
        number = len(self._placeholders) + 1
        placeholder = self._placeholders.setdefault(value, f"{PLACEHOLDER}-{number}")
        if learn and value not in self._sought and not _COMMON.fullmatch(value):
            self._sought.add(value)
            self._string.cache_clear()
        return placeholder
