"""Every public object has an API page, which says what it takes and gives, and has an example."""

import ast
import dataclasses
import doctest
import inspect
import pkgutil
import re
import runpy
import textwrap
from functools import cached_property
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import reflr

INDEX = runpy.run_path(str(Path(__file__).parents[1] / "docs" / "_ext" / "api_index.py"))
PAGES = list(INDEX["entries"]())
ON_DEMAND = [f"reflr.{name}" for name in reflr._ON_DEMAND]
HEADING = re.compile(r"^(\w[\w ]*)\n-{3,}$", re.MULTILINE)


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("reflr")


def own_members(cls):
    """The public members that the class has from reflr, and not from another package."""
    ours = [base for base in cls.__mro__ if is_ours(base)]
    names = {name for base in ours for name in vars(base) if not name.startswith("_")}
    return {name: inspect.getattr_static(cls, name) for name in sorted(names)}


def methods_of(cls):
    found = {name: getattr(cls, name, None) for name in own_members(cls)}
    return {n: f for n, f in found.items() if inspect.isroutine(f) and is_ours(f) and callable(f)}


SHOWN = {page.name: page.thing for page in PAGES}
CLASSES = {name: thing for name, thing in SHOWN.items() if inspect.isclass(thing)}
METHODS = {f"{name}.{n}": f for name, cls in CLASSES.items() for n, f in methods_of(cls).items()}
FUNCTIONS = {name: thing for name, thing in SHOWN.items() if name not in CLASSES} | METHODS
EVERYTHING = SHOWN | METHODS
# A record's or an error's parameters are its attributes, and are listed as those.
CONSTRUCTORS = {p.name: p.thing for p in PAGES if p.name in CLASSES and p.shows_signature}


def sections(thing):
    _, *parts = HEADING.split(inspect.getdoc(thing) or "")
    return dict(zip(parts[::2], parts[1::2], strict=True))


def entries(thing, heading):
    lines = re.findall(r"^\S.*", sections(thing).get(heading, ""), re.MULTILINE)
    return {name.strip("*\\ ") for line in lines for name in line.split(":")[0].split(",")}


def syntax_of(function):
    return ast.walk(ast.parse(textwrap.dedent(inspect.getsource(function))))


def readable_attributes(cls):
    members = own_members(cls)
    names = {n for n, member in members.items() if isinstance(member, property | cached_property)}
    names |= {*getattr(cls, "_fields", ()), *getattr(cls, "__members__", ())}
    if dataclasses.is_dataclass(cls):
        names |= {field.name for field in dataclasses.fields(cls)}
    elif is_ours(cls.__init__):
        stored = {
            node.attr
            for node in syntax_of(cls.__init__)
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        }
        names |= stored - entries(cls, "Parameters")
    return {name for name in names if not name.startswith("_")}


def test_the_walk_finds_functions_classes_and_methods():
    assert {"reflr.textbook.fit", "reflr.optimizers.sgd", "reflr.Model.predict"} <= set(FUNCTIONS)
    assert {"reflr.Problem", "reflr.estimator.LogisticRegression"} <= set(CONSTRUCTORS)
    assert {"direction", "rows"} <= readable_attributes(CLASSES["reflr.SeparationError"])


@pytest.mark.parametrize("module", ["reflr", "reflr.inference", *ON_DEMAND])
def test_every_exported_name_has_a_page(module):
    exported = pkgutil.resolve_name(module)
    things = [getattr(exported, name) for name in getattr(exported, "__all__", ())]
    assert [thing for thing in things if callable(thing) and thing not in SHOWN.values()] == []


def test_every_exported_module_has_pages():
    modules = {f"reflr.{n}" for n in reflr.__all__ if inspect.ismodule(getattr(reflr, n))}
    assert not {*modules, *ON_DEMAND} - {name.rpartition(".")[0] for name in SHOWN}


@pytest.mark.parametrize("name", EVERYTHING)
def test_every_parameter_and_attribute_has_a_type(name):
    found = sections(EVERYTHING[name])
    lines = re.findall(r"^\w.*", found.get("Parameters", "") + found.get("Attributes", ""), re.M)
    is_enum = hasattr(EVERYTHING[name], "__members__")
    assert is_enum or [line for line in lines if " : " not in line] == []


@pytest.mark.parametrize("name", FUNCTIONS | CONSTRUCTORS)
def test_the_parameters_listed_are_those_taken(name):
    thing = (FUNCTIONS | CONSTRUCTORS)[name]
    assert entries(thing, "Parameters") == set(inspect.signature(thing).parameters) - {"self"}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_what_is_returned_or_raised_is_said(name):
    function = FUNCTIONS[name]
    if inspect.signature(function).return_annotation not in (None, "None"):
        assert {"Returns", "Yields"} & set(sections(function))
    if any(isinstance(node, ast.Raise) for node in syntax_of(function)):
        assert "Raises" in sections(function)


@pytest.mark.parametrize("name", CLASSES)
def test_every_readable_attribute_is_listed(name):
    shown = [base for base in CLASSES[name].__mro__ if base in CLASSES.values()]
    listed = {entry for base in shown for entry in entries(base, "Attributes")}
    assert not readable_attributes(CLASSES[name]) - listed


@pytest.mark.parametrize("name", EVERYTHING)
def test_there_is_an_example_that_runs_in_an_empty_namespace(name):
    text = sections(EVERYTHING[name]).get("Examples", "")
    assert ">>> import reflr" in text
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    result = runner.run(example)
    plt.close("all")
    assert not result.failed
