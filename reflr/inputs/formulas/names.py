"""Columns' names that are not Python's, such as `net income`, and the aliases that stand for them.

An alias spells out the bytes of its name, so no two names share one. formulaic's own aliases do
not: it gives `a b` and `a.b` the same.
"""

import keyword
import re
import unicodedata
from collections.abc import Container

MODULES = ("np", "contr")
_ALIAS = re.compile(r"_column_((?:[0-9a-f]{2})*)_")
TEXT = r"""(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
_NAME = re.compile(rf"{TEXT}|`(?P<quoted>[^`]*)`|(?<![\w.])(?P<bare>[^\W\d][\w.]*)(?P<call>\(?)")


def alias_of(name: str) -> str:
    """A name that Python reads as it stands: the name itself, if that is one."""
    is_plain = name.isidentifier() and not keyword.iskeyword(name) and name not in MODULES
    is_plain &= unicodedata.is_normalized("NFKC", name)  # Python reads the sign µ as the letter μ
    return name if is_plain else _spelt_out(name)


def with_aliases(text: str, columns: Container[str] = ()) -> str:
    """With one for each name in backticks, and for bare ``columns`` such as ``Sepal.Length``."""

    def replacement(match: re.Match[str]) -> str:
        if match["quoted"] is not None:
            return f" {alias_of(match['quoted'])} "
        # The longest start that is a column is one, and the rest are its attributes or a method.
        parts = (match["bare"] or "").split(".")
        for count in range(len(parts) - bool(match["call"]), 0, -1) if match["bare"] else ():
            name = ".".join(parts[:count])
            if name in columns and (count == len(parts) or name not in MODULES):
                return alias_of(name) + match[0].removeprefix(name)
        return match[0]

    return _NAME.sub(replacement, text).strip()


def name_behind(text: str) -> str:
    """With each alias as its bare name again."""
    return _ALIAS.sub(lambda match: bytes.fromhex(match[1]).decode(), text)


def with_names(code: str) -> str:
    """With each alias as its name again, in backticks."""
    return _ALIAS.sub(lambda match: f"`{name_behind(match[0])}`", code)


def _spelt_out(name: str) -> str:
    return f"_column_{name.encode().hex()}_"
