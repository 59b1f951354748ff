"""``save`` and ``load``: a model as JSON. The page "Saved models" of the manual has the format."""

import json
import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from reflr.data.containers import require_type
from reflr.data.files import write_atomically
from reflr.data.formulas import Design, Factor, Term
from reflr.errors import InputError
from reflr.model import Model
from reflr.numerics.arrays import read_only

FORMAT = "reflr-model"
VERSION = 1

# A shape is a type, a tuple of choices, a list of one shape, or an object of shapes.
_LABEL = (str, int, float, bool)
_LEVELS = (None, [_LABEL])
_FACTOR = {"name": str, "is_column": bool, "variables": [str], "levels": _LEVELS}
_DESIGN = {
    "terms": [{"factors": [_FACTOR], "columns": [int]}],
    "intercept": bool,
    "variables": [{"name": str, "levels": _LEVELS}],
    "offset": [_FACTOR],
    "state": dict,
}
_MODEL = {
    "format": str,
    "version": int,
    "classes": [_LABEL],
    "coef": [[float]],
    "intercept": [float],
    "feature_names": (None, [str]),
    "needs_offset": bool,
    "unique": bool,
    "design": (None, _DESIGN),
}


def save(model: Model, path: str | os.PathLike[str]) -> None:
    """Write a model as JSON, exact to the bit. A reader finds the old file or the whole new one.

    Parameters
    ----------
    model : Model
        Its labels must be text, numbers or booleans. Any formula may use only column names,
        arithmetic and the listed functions.
    path : str or path
        The file to write. It holds no rows of the training data, but does hold factors' levels.

    Raises
    ------
    InputError
        If :func:`load` would refuse the file.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import reflr
    >>> model = reflr.fit(reflr.Problem([1, 2, 3, 4], [0, 1, 0, 1]))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     reflr.save(model, pathlib.Path(folder, "model.json"))
    """
    require_type(model, Model)
    stored = {
        "format": FORMAT,
        "version": VERSION,
        "classes": model.classes.tolist(),
        "coef": np.atleast_2d(model.coef).astype(float).tolist(),
        "intercept": np.atleast_1d(model.intercept).astype(float).tolist(),
        "feature_names": model.feature_names,
        "needs_offset": bool(model.needs_offset),
        "unique": bool(model.unique),
        "design": model.design and _stored_design(model.design),
    }
    try:
        text = json.dumps(stored, indent=1)
        _read(text)
    except (TypeError, InputError) as error:
        raise InputError(f"This model cannot be saved: {error}.") from None
    write_atomically(path, text + "\n")


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that :func:`save` wrote. It runs no code from the file, then or later.

    Parameters
    ----------
    path : str or path
        The file.

    Returns
    -------
    Model

    Raises
    ------
    InputError
        If the file is cut, malformed or of a later version, or its formula holds other code.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import reflr
    >>> model = reflr.fit(reflr.Problem([1, 2, 3, 4], [0, 1, 0, 1]))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     reflr.save(model, path := pathlib.Path(folder, "model.json"))
    ...     reflr.load(path).intercept == model.intercept
    True
    """
    try:
        return _read(Path(path).read_bytes())
    except InputError as error:
        raise InputError(f"{os.fspath(path)} cannot be loaded: {str(error).rstrip('.')}.") from None


def _stored_design(design: Design) -> dict[str, Any]:
    return {
        "terms": [*map(asdict, design.terms)],
        "intercept": design.intercept,
        "variables": [{"name": name, "levels": each} for name, each in design.variables.items()],
        "offset": [*map(asdict, design.offset)],
        "state": design.state,
    }


def _read(text: str | bytes) -> Model:
    try:
        stored = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is cut, or is not JSON ({error})") from None
    _require(isinstance(stored, dict) and stored.get("format") == FORMAT, "it is no reflr model")
    version = stored.get("version")
    is_later = isinstance(version, int) and version > VERSION
    _require(not is_later, f"its version is {version}, and this reflr reads {VERSION}. Upgrade")
    _require_shape(stored, _MODEL, "model")
    _require(version == VERSION, f"there is no version {version}")
    classes, coef, names = stored["classes"], stored["coef"], stored["feature_names"]
    are_alike = len({isinstance(label, str) for label in classes}) == 1
    _require(
        len(set(classes)) == len(classes) > 1 and are_alike,
        "its classes are not distinct labels of one kind",
    )
    is_binary = len(coef) == 1 and len(classes) == 2
    fits = (is_binary or len(coef) == len(classes)) and len(coef) == len(stored["intercept"])
    _require(fits, "its coef and intercept do not fit its classes")
    widths = {*map(len, coef), len(coef[0] if names is None else set(names))}
    _require(len(widths) == 1, "its coef and feature_names differ in length")
    names = None if names is None else tuple(names)
    return Model(
        coef=read_only(np.array(coef[0] if is_binary else coef, dtype=float)),
        intercept=float(stored["intercept"][0])
        if is_binary
        else read_only(np.array(stored["intercept"], dtype=float)),
        classes=read_only(np.array(classes, dtype=object if isinstance(classes[0], str) else None)),
        feature_names=names,
        needs_offset=stored["needs_offset"],
        unique=stored["unique"],
        design=stored["design"] and _design(stored["design"], names or ()),
    )


def _design(stored: dict[str, Any], names: tuple[str, ...]) -> Design:
    from reflr.data.formulas.expressions import CONSTANTS, Expression

    def levels(of: dict[str, Any]) -> Any:
        found = of["levels"]
        _require(
            found is None or len(set(found)) == len(found) > 0, f"{of['name']!r} has faulty levels"
        )
        return found and tuple(found)

    def factor(of: dict[str, Any]) -> Factor:
        reads = [of["name"]]
        if not of["is_column"]:
            expression = Expression(of["name"])
            _require(
                not (code := expression.unlisted()),
                f"its formula has {code}, and a file may hold only column names, arithmetic and "
                "the listed functions. Make that column in the frame, and fit again",
            )
            for call in expression.learning_calls():
                _require(call in stored["state"], f"it lacks what {call} learned in training")
            reads = [name for name in expression.names() if name not in CONSTANTS]
        unknown = {*reads, *of["variables"]} - (variables.keys() & set(of["variables"]))
        _require(not unknown, f"{of['name']} reads {sorted(unknown)}, which is none of its columns")
        return Factor(of["name"], of["is_column"], tuple(of["variables"]), levels(of))

    variables = {each["name"]: levels(each) for each in stored["variables"]}
    terms = [Term(tuple(map(factor, t["factors"])), tuple(t["columns"])) for t in stored["terms"]]
    columns = [j for term in terms if term.factors for j in term.columns]
    _require(columns == list(range(len(names))), "its terms do not give its columns")
    offset = tuple(map(factor, stored["offset"]))
    for call, state in stored["state"].items():
        _require_shape(state, dict, f"the state of {call}")
        for key, value in state.items():
            _require_numbers(value, f"{key} in the state of {call}")
    return Design(tuple(terms), names, stored["intercept"], variables, offset, stored["state"], {})


def _require_numbers(value: Any, place: str) -> None:
    """A transform keeps switches, and numbers: alone, in a list, in a matrix or by degree."""
    value = list(value.values()) if isinstance(value, dict) else value
    if not isinstance(value, bool | str | None):
        for entry in np.array(value, dtype=object).flat:
            _require_shape(entry, float, place)


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise InputError(otherwise)


def _require_shape(value: Any, shape: Any, place: str) -> None:
    if isinstance(shape, tuple) and None in shape:
        if value is not None:
            _require_shape(value, shape[1], place)
    elif isinstance(shape, list):
        _require(isinstance(value, list), f"{place} is not a list")
        for j, entry in enumerate(value):
            _require_shape(entry, shape[0], f"{place}[{j}]")
    elif isinstance(shape, dict):
        _require(isinstance(value, dict), f"{place} is not an object")
        odd = sorted(value.keys() ^ shape.keys())
        _require(not odd, f"{place} lacks, or should not have, the keys {odd}")
        for key, inner in shape.items():
            _require_shape(value[key], inner, f"{place}.{key}")
    elif shape is float:  # another language may write 2.0 as 2
        is_finite = type(value) in (int, float) and abs(value) <= sys.float_info.max
        _require(is_finite, f"{place} is not a finite number")
    else:
        kinds = shape if isinstance(shape, tuple) else (shape,)
        _require(type(value) in kinds, f"{place} is not of the type {kinds[0].__name__}")
