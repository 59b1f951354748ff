"""Text as it must be written to stay text in LaTeX and in Markdown."""

import re

# Commands that the LaTeX kernel has. Its default font prints < > | and " as other signs.
_LATEX = str.maketrans(
    {
        **{sign: rf"\{sign}" for sign in "#$%&_{}"},
        **{sign: f"{{{sign}}}" for sign in "[]*"},  # or the \\ before a row would read them
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        '"': r"\texttt{\char34}",
        "²": r"\textsuperscript{2}",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
    }
)
_NUMBER = re.compile(r"(-?)(inf|\d+(?:\.\d+)?)(?:e([-+]\d+))?")


def latex_text(text: str) -> str:
    """With every special sign escaped, and no hyphens joined into a dash."""
    return re.sub("-(?=-)", "-{}", text.translate(_LATEX))


def latex_cell(text: str) -> str:
    """A number as mathematics, with a true minus sign and power of ten. All else is text."""
    if not (number := _NUMBER.fullmatch(text)):
        return latex_text(text)
    sign, digits, power = number.groups()
    digits = r"\infty" if digits == "inf" else digits
    return rf"${sign}{digits} \times 10^{{{int(power)}}}$" if power else f"${sign}{digits}$"


def markdown_text(text: str) -> str:
    """With a backslash before each sign that could start markup, mathematics or a new cell."""
    return re.sub(r"[\\`*_\[\]<>|~$&#@^]", r"\\\g<0>", text)
