"""A page for each object in the API index, and the index's tables of links to them."""

import inspect
import pkgutil
from functools import cached_property
from pathlib import Path

from api_index import INDEX, entries
from jinja2 import Template
from sphinx.util.docutils import SphinxDirective

TEMPLATE = Path(__file__).parents[1] / "_templates" / "object.rst"
PAGES = INDEX.with_suffix("")


class ApiDirective(SphinxDirective):
    """``{api}``: a table with a line for each object. ``api_index.entries`` reads the content."""

    has_content = True

    def run(self):
        self.env.note_reread()  # a module may have gained a name
        lines = [line.split()[0] for line in self.content]
        names = [entry.name for entry in entries() if entry.line in lines]
        rows = "\n".join(f"   {name.removeprefix('reflr.')}" for name in names)
        table = f".. currentmodule:: reflr\n.. autosummary::\n   :nosignatures:\n\n{rows}"
        return self.parse_text_to_nodes(f"```{{eval-rst}}\n{table}\n```")


def write_pages(app):
    template = Template(TEMPLATE.read_text(encoding="utf-8"), keep_trailing_newline=True)
    # A folder for each kind, since Grade and grade would be one file on Windows and macOS.
    pages = {
        PAGES / entry.kind / f"{entry.name}.rst": template.render(
            entry=entry, methods=methods_of(entry.thing), notes=module_with_notes(entry.name)
        )
        for entry in entries()
    }
    for stale in set(PAGES.rglob("*.rst")) - set(pages):
        stale.unlink()
    for path, text in pages.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            path.write_text(text, encoding="utf-8")


def methods_of(thing):
    """Those that a class has from reflr. Its docstring lists its attributes and properties."""
    bases = [base for base in getattr(thing, "__mro__", ()) if base.__module__.startswith("reflr")]
    members = {
        name: inspect.getattr_static(thing, name)
        for base in bases
        for name in vars(base)
        if not name.startswith("_")
    }
    return [
        name
        for name, member in members.items()
        if inspect.isroutine(member) and not isinstance(member, cached_property)
        if getattr(member, "__module__", "").startswith("reflr")
    ]


def module_with_notes(name):
    """The object's module, if its docstring says more than a title, such as what symbols mean."""
    module = name.rpartition(".")[0]
    return module if "\n\n" in inspect.getdoc(pkgutil.resolve_name(module)) else None


def setup(app):
    app.setup_extension("sphinx.ext.autosummary")
    app.add_directive("api", ApiDirective)
    app.connect("builder-inited", write_pages)
    return {"parallel_read_safe": True}
