"""Put a page first in the search for a phrase that its headings do not have."""

from docutils import nodes
from sphinx import addnodes
from sphinx.errors import ExtensionError

PHRASES = {
    "install": ["installation", "pip install"],
    "teaching": ["teach", "lecturer", "instructor", "syllabus", "course", "prerequisites"],
    "teaching#marking-a-class": ["grading", "autograder"],
    "lessons/likelihood": ["log loss", "cost function"],
    "lessons/separation": ["regularisation", "ridge", "L2", "overfitting", "perfect separation"],
    "lessons/conditional": ["matched", "case-control", "clogit", "conditional logistic regression"],
    "lessons/ordinal": ["ordinal", "proportional odds", "polr", "ordered logit"],
    "guides/own-data#many-classes": ["multiclass", "multi-class", "multinomial", "one-vs-rest"],
    "guides/inference": ["confidence intervals", "p-values", "odds ratios", "significance"],
    "guides/lasso": ["L1", "feature selection", "variable selection"],
    "guides/scikit-learn": ["sklearn", "class weights", "imbalanced"],
    "guides/scikit-learn#cross-validation": ["grid search", "hyperparameters"],
    "guides/prediction#choose-a-penalty": ["cross validation"],
    "guides/dask": ["distributed", "out of core", "big data"],
    "reference/formulas": ["dummy variables", "one-hot", "interactions"],
    "reference/benchmarks": ["performance", "speed", "fast", "slow", "timing", "memory"],
    # As a traceback spells them.
    "guides/errors#input-error": ["reflr.errors.InputError"],
    "guides/errors#separation-error": ["reflr.errors.SeparationError"],
    "guides/errors#rank-deficient-error": ["reflr.errors.RankDeficientError", "collinearity"],
    "guides/errors#convergence-error": ["reflr.errors.ConvergenceError"],
}


def add_phrases(app, doctree):
    # Sphinx ranks a main entry of the index above every other kind of match.
    anchors = {anchor for node in doctree.findall(nodes.Element) for anchor in node["ids"]}
    for target, phrases in PHRASES.items():
        page, _, anchor = target.partition("#")
        if page not in app.env.found_docs or (
            page == app.env.docname and {anchor} - {"", *anchors}
        ):
            raise ExtensionError(f"The search's phrases lead to {target}, which does not exist.")
        if page == app.env.docname:
            entries = [("single", phrase, anchor, "main", None) for phrase in phrases]
            doctree += addnodes.index(entries=entries)


def load_mathjax(app, name, template, context, doctree):
    """The results quote formulas."""
    if name == "search":
        context["has_maths_elements"] = True


def setup(app):
    app.connect("doctree-read", add_phrases)
    app.connect("html-page-context", load_mathjax, priority=400)
    return {"parallel_read_safe": True}
