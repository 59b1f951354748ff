"""Put a page first in the search for a phrase that its headings do not have."""

from sphinx import addnodes


def add_phrases(app, doctree):
    # Sphinx ranks a main entry of the index above every other kind of match.
    for phrase, target in app.config.search_phrases.items():
        page, _, anchor = target.partition("#")
        if page == app.env.docname:
            doctree += addnodes.index(entries=[("single", phrase, anchor, "main", None)])


def setup(app):
    app.add_config_value("search_phrases", {}, "env")
    app.connect("doctree-read", add_phrases)
    return {"parallel_read_safe": True}
