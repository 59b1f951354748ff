"""The few things that R users type in a formula which Python's grammar would misread."""

import re

from reflr.inputs.formulas.names import TEXT

_R_ONLY = re.compile(rf"{TEXT}|`[^`]*`|(?P<power>\^)|(?<![\w.])as\.(?=factor\s*\()")


def in_python(expression: str) -> str:
    """With ``^`` as ``**``, whose precedence is R's, and ``as.factor`` as ``factor``."""
    return _R_ONLY.sub(lambda x: "**" if x["power"] else x[0].removeprefix("as."), expression)
