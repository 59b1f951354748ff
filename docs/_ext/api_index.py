"""Which objects the API index lists, and the guide to each. This needs no Sphinx."""

import inspect
import pkgutil
import re
from pathlib import Path
from typing import NamedTuple

INDEX = Path(__file__).parents[1] / "reference" / "api.md"
TABLE = re.compile(r"^```\{api\}\n(.*?)^```", re.MULTILINE | re.DOTALL)


class Entry(NamedTuple):
    """A public object, the line of the index that lists it, and a page or label that teaches it."""

    name: str
    line: str
    guide: str

    @property
    def thing(self):
        # With the colon it is an attribute, even if a submodule has the same name.
        return pkgutil.resolve_name(":".join(self.name.rsplit(".", 1)))

    @property
    def kind(self):
        if not inspect.isclass(self.thing):
            return "function"
        return "exception" if issubclass(self.thing, Exception) else "class"

    @property
    def shows_signature(self):
        """Whether users call it. A record's or an error's parameters are only its attributes."""
        return self.kind == "function" or "\nParameters\n---" in inspect.getdoc(self.thing)


def public_names(module):
    """The functions and classes in its ``__all__``, or else those that it defines."""
    defined = [n for n, v in vars(module).items() if getattr(v, "__module__", 0) == module.__name__]
    names = getattr(module, "__all__", defined)
    return [name for name in names if not name.startswith("_") and callable(getattr(module, name))]


def entries():
    """Each line gives a name and a guide. ``module.*`` is whatever no other line names."""
    tables = TABLE.findall(INDEX.read_text(encoding="utf-8"))
    guides = dict(line.split() for table in tables for line in table.splitlines())
    for line, guide in guides.items():
        if not line.endswith(".*"):
            yield Entry(line, line, guide)
            continue
        module = pkgutil.resolve_name(line.removesuffix(".*"))
        names = (f"{module.__name__}.{name}" for name in public_names(module))
        yield from (Entry(name, line, guide) for name in names if name not in guides)
