"""A problem whose rows stay where Dask keeps them.

Each chunk is read as a small problem of its own, and a pass adds up a function of those. The client
holds only a bounded *sample* of the rows, which is read in the same way.
"""

import operator
import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy import sparse

from reflr.data.data import Chunk, Data, Other, Result
from reflr.errors import InputError
from reflr.inputs.chunks import Chunks, Inputs, aligned, joined, renumbered
from reflr.inputs.features import Features
from reflr.inputs.labels import Labels, ranks, read_with_levels
from reflr.inputs.reading import WEIGHTS, Checked, Known, Options, read_inputs
from reflr.limits import MOST_CLASSES, MOST_FITTED_PARAMETERS
from reflr.models import Binomial
from reflr.numerics.arrays import EPSILON, AnyArray, Floats, Indices, dense, evenly_spaced

SAMPLED_ENTRIES = 4_000_000  # 32 MB, which puts the first scores within about 0.1 of the optimum's
ROWS_A_COLUMN = 10  # but a sample of wide data needs this many, to have an optimum of its own
_NOT_YET_KNOWN = Known(np.zeros(1), Binomial())  # one class, to which every row belongs

Rows = dict[str, AnyArray]  # some rows of each input, as arrays, and their numbers under "row"


@dataclass(frozen=True)
class _Reader:
    """Reads any chunk, and refuses one that has changed. It holds no rows, so it is light to send.

    Attributes:
        starts: The number of each chunk's first row, and last the number of rows.
        checksums: That of each chunk at the first pass.
    """

    options: Options
    known: Known
    starts: Indices
    checksums: Indices

    def applied(self, function: Callable[[Checked], Any], k: int, inputs: Inputs) -> Any:
        start = int(self.starts[k])
        if (length := inputs["X"].shape[0]) != self.starts[k + 1] - start:
            raise _changed(k)
        if not length:
            return None
        if type(X := inputs["X"]) is np.ndarray and X.ndim == 2 and X.dtype == np.float64:
            inputs = inputs | {"X": Features(X, None, np.full(X.shape[1], EPSILON))}  # checked
        try:
            with np.errstate(all="ignore"):
                chunk = _read(inputs, self.options, self.known._replace(first_row=start))
                if _checksum(chunk, inputs) != self.checksums[k]:
                    raise _changed(k)
                return function(chunk)
        except InputError as error:
            raise InputError(renumbered(str(error), start.__add__)) from None

    def reweighted(self, change: Callable[[Checked], Any], k: int, inputs: Inputs) -> Inputs:
        """The inputs, with the weights that ``change`` gives their chunk."""
        weights = self.applied(lambda chunk: change(chunk).sample_weight, k, inputs)
        others = {name: values for name, values in inputs.items() if name not in WEIGHTS}
        return others if weights is None else others | {"sample_weight": weights}


@dataclass(frozen=True)
class DaskData(Data[Chunk]):
    """The :class:`~reflr.data.data.Data` of Dask collections.

    Attributes:
        used: How many rows take part.
        held: The rows of the sample, and ``as_read`` the same before any :meth:`map`.
        transform: What all calls of :meth:`map` so far make of a chunk.
    """

    chunks: Chunks
    reader: _Reader
    used: int
    held: Rows
    as_read: Checked
    transform: Callable[[Checked], Chunk]

    @property
    def rows(self) -> int:
        return int(self.reader.starts[-1])

    @property
    def is_in_memory(self) -> bool:
        return False

    @property
    def sampled_share(self) -> float:
        return len(self.held["row"]) / self.used

    def map(self, function: Callable[[Chunk], Other]) -> "DaskData[Other]":
        both = partial(_composed, function, self.transform)
        return DaskData(
            function(self.sample),
            self.chunks,
            self.reader,
            self.used,
            self.held,
            self.as_read,
            both,
        )

    def reweighted(self, change: Callable[[Chunk], Other]) -> "DaskData[Any]":
        edit = partial(self.reader.reweighted, partial(_composed, change, self.transform))
        chunks = replace(self.chunks, edits=(*self.chunks.edits, edit))
        return _read_chunks(chunks, self.reader.options).map(self.transform)

    def reduce(
        self,
        function: Callable[[Chunk], Result],
        add: Callable[[Result, Result], Result] = operator.add,
        *,
        finish: Callable[[Result], Any] = lambda total: total,
        weightless: bool = False,
    ) -> Any:
        each = partial(_composed, function, self.transform)
        return self._total(each if weightless else partial(_if_weighted, each), add, finish)

    def with_rows(self, choose: Callable[[Chunk], Indices]) -> "DaskData[Chunk] | None":
        old = self.as_read
        quota = _quota(old.X.shape[1], len(self.chunks)) // 8 + 1
        each = partial(_chosen, partial(_composed, choose, self.transform), quota, self.held["row"])
        if (found := self._total(partial(_if_weighted, each), _stacked)) is None:
            return None
        held = _stacked(self.held, found)
        order = np.argsort(held["row"])
        held = {name: values[order] for name, values in held.items()}
        features = Features(held["X"], old.feature_names, old.observations.resolution)
        as_read = _read(_inputs(held, features), self.reader.options, self.reader.known)
        return replace(self, sample=self.transform(as_read), held=held, as_read=as_read)

    def with_sample_of(self, other: Data[Any]) -> "DaskData[Chunk]":
        assert isinstance(other, DaskData)
        sample = self.transform(other.as_read)
        return replace(self, sample=sample, held=other.held, as_read=other.as_read)

    def _total(
        self,
        function: Callable[[Checked], Any],
        add: Callable[[Any, Any], Any],
        finish: Callable[[Any], Any] = lambda total: total,
    ) -> Any:
        each = partial(self.reader.applied, function)
        return self.chunks.total(each, partial(_of_present, add), finish)


@dataclass(frozen=True)
class _Survey:
    """What the first pass finds in one chunk. A ``fault`` counts rows from the chunk's first."""

    length: int
    fault: str = ""
    checksum: int = 0
    rows: Rows | None = None
    used: int = 0
    names: tuple[str, ...] | None = None
    resolution: Floats | None = None
    labels: Labels | None = None  # with no values, only their declared order


def read_dask(inputs: Inputs, options: Options) -> DaskData[Checked]:
    """One pass, which checks every value, counts the rows and draws the sample."""
    data = _read_chunks(aligned(inputs), options)
    if "matched" in inputs:
        _require_whole_sets(data)
    return data


def _require_whole_sets(data: DaskData[Checked]) -> None:
    """One more pass. The labels of all the chunks meet on a worker, and never in the client."""

    def first_repeated(labels: AnyArray) -> list[Any]:
        places = ranks(labels)
        return list(labels[np.bincount(places)[places] > 1][:1].tolist())

    def labels_in(chunk: Checked) -> AnyArray:
        assert chunk.matched is not None
        return chunk.matched[np.unique(ranks(chunk.matched), return_index=True)[1]]

    if split := data.reduce(labels_in, np.append, finish=first_repeated, weightless=True):
        raise InputError(
            f"The matched set {split[0]!r} has rows in more than one chunk, but a set's loss needs "
            'them together. Partition by set first, as with frame = frame.shuffle(on="set")'
            ".persist(), and take X, y and matched from that frame."
        )


def _read_chunks(chunks: Chunks, options: Options) -> DaskData[Checked]:
    each = partial(_surveyed, options, len(chunks))
    surveys: list[_Survey] = chunks.total(each, joined)
    starts = np.cumsum([0, *(survey.length for survey in surveys)])
    for k, survey in enumerate(surveys):
        if survey.fault:
            fault = renumbered(survey.fault, int(starts[k]).__add__)
            raise InputError(fault if "in row" in fault else f"In chunk {k}: {fault}")
    used = [(start, each) for start, each in zip(starts, surveys, strict=False) if each.rows]
    if not used:
        raise InputError("The data are empty: no chunk has a row that takes part.")
    first = used[0][1]
    if any(survey.names != first.names for _, survey in used):
        raise InputError("The partitions of X do not all have the same columns.")
    if len({each.rows["y"].dtype.kind in "biuf" for _, each in used if each.rows}) > 1:
        raise InputError("y holds numbers in some chunks, and text in others.")
    held = _stacked(*(each.rows | {"row": each.rows["row"] + at} for at, each in used if each.rows))
    resolution = np.max([survey.resolution for _, survey in used], axis=0)  # type: ignore[arg-type]
    arguments = _inputs(held, Features(held["X"], first.names, resolution))
    declared = [survey.labels[1:] for _, survey in used if survey.labels]
    if declared and declared[0][0] and declared.count(declared[0]) == len(used):
        import pandas as pd

        arguments["y"] = pd.Categorical(held["y"], *declared[0])
    try:
        sample = read_inputs(arguments, options)
    except InputError as error:  # its counts would be those of the sample
        raise InputError(re.sub(r" \([\d,]+ rows?\)", "", str(error))) from None
    data = sample.observations
    if data.predictor.parameters > MOST_FITTED_PARAMETERS:
        raise InputError(
            f"On Dask a problem has at most {MOST_FITTED_PARAMETERS:,} parameters, since each pass "
            f"adds up their Hessian. This one has {data.predictor.parameters:,}."
        )
    known = Known(sample.classes, data.family)
    count = sum(survey.used for survey in surveys)
    reader = _Reader(options, known, starts, np.array([survey.checksum for survey in surveys]))
    return DaskData(sample, chunks, reader, count, held, sample, lambda chunk: chunk)


def _read(inputs: Inputs, options: Options, known: Known) -> Checked:
    """Some rows of a larger problem. They may lack a class, or have no weight."""
    X = inputs["X"]
    return read_inputs(inputs | {"X": X.toarray() if hasattr(X, "toarray") else X}, options, known)


def _options_by_row(problem: Checked) -> Inputs:
    # Weights of any kind are also the sample_weight, which is listed first.
    weights = [name for name in WEIGHTS if getattr(problem, name) is not None][-1:]
    return {name: getattr(problem, name) for name in (*weights, "trials", "offset", "matched")}


def _checksum(chunk: Checked, inputs: Inputs) -> int:
    """A number that changes with a chunk's values or their order, and costs little to find."""
    import pandas as pd

    if sparse.issparse(X := chunk.X):
        parts = [X.data, X.indices, X.indptr]
    else:  # the sum of each row's bits, and a few whole rows for the order of the columns
        parts = [np.einsum("ij->i", X.view(np.uint64)), X[evenly_spaced(len(X), 16)]]
    for name, values in inputs.items():
        if name != "X":
            column = np.asarray(values).ravel()
            parts.append(pd.util.hash_array(column) if column.dtype == object else column)
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(np.ascontiguousarray(part).view(np.uint8).data, checksum)
    return checksum


def _surveyed(options: Options, count: int, _: int, inputs: Inputs) -> list[_Survey]:
    if not (length := inputs["X"].shape[0]) and not len(inputs["y"]):
        return [_Survey(0)]
    try:
        problem = _read(inputs, options, _NOT_YET_KNOWN)
        read = Labels(problem.y, None)
        read = read if "trials" in inputs else read_with_levels(inputs["y"], length)
        if problem.remainders:
            raise InputError(
                f"{next(iter(problem.remainders))} holds numbers that float64 cannot hold exactly. "
                "On Dask, convert them yourself with .astype(float)."
            )
    except InputError as error:
        return [_Survey(length, str(error))]
    data = problem.observations
    checksum = _checksum(problem, inputs)
    if not len(data):
        return [_Survey(length, "", checksum)]
    sources, labels = data.sources(), read.values
    of_classes = _first_of_each(data.y if "trials" in inputs else labels[sources])
    spread = evenly_spaced(len(data), _quota(data.columns, count))
    if problem.matched is not None:  # a set that has both outcomes, if any has
        sets, kinds = ranks(problem.matched[sources]), ranks(labels[sources])
        both = np.intersect1d(sets[kinds == 0], sets[kinds > 0])
        of_classes = np.append(of_classes, np.flatnonzero(np.isin(sets, both[:1])))
    rows = _rows_of(problem, sources[spread], sources[of_classes])
    rows["y"] = labels[rows["row"]]
    columns = problem.feature_names, data.resolution
    return [
        _Survey(
            length,
            "",
            checksum,
            rows,
            data.distinct_rows,
            *columns,
            read._replace(values=labels[:0].copy()),
        )
    ]


def _first_of_each(labels: AnyArray) -> Indices:
    """A row of each class, but of no more than it takes to show that there are too many."""
    unseen = np.arange(len(labels))
    firsts: list[int] = []
    while len(unseen) and len(firsts) <= MOST_CLASSES:  # two rounds are far quicker than a sort
        firsts.append(unseen[0])
        unseen = unseen[labels[unseen] != labels[unseen[0]]]
    return np.array(firsts)


def _quota(columns: int, chunks: int) -> int:
    return max(SAMPLED_ENTRIES // columns, ROWS_A_COLUMN * columns) // chunks + 1


def _rows_of(problem: Checked, spread: Indices, needed: Indices) -> Rows:
    """These rows and the rest of their sets. Of the ``spread``, whole sets take no more room."""
    which = np.union1d(spread, needed)
    if (matched := problem.matched) is not None:
        sets = ranks(matched)
        most = 1 + len(spread) * (sets.max() + 1) // len(sets)
        is_chosen = np.isin(sets, sets[np.append(spread[evenly_spaced(len(spread), most)], needed)])
        has_weight = True if problem.sample_weight is None else problem.sample_weight > 0
        which = np.flatnonzero(is_chosen & has_weight)
    given = _options_by_row(problem) | {"y": problem.y}
    rows = {name: values[which] for name, values in given.items() if values is not None}
    if problem.trials is None:
        rows["y"] = problem.classes[rows["y"].astype(np.intp)]
    return rows | {"X": dense(problem.X[which]), "row": which}


def _inputs(held: Rows, features: Features) -> Inputs:
    return {name: values for name, values in held.items() if name != "row"} | {"X": features}


def _stacked(*parts: Rows) -> Rows:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _chosen(
    choose: Callable[[Checked], Indices], quota: int, held: Indices, chunk: Checked
) -> Rows | None:
    if not len(new := np.setdiff1d(choose(chunk), held - chunk.first_row)):
        return None
    rows = _rows_of(chunk, new[:0], new[evenly_spaced(len(new), quota)])
    return rows | {"row": rows["row"] + chunk.first_row}


def _changed(k: int) -> InputError:
    return InputError(
        f"Chunk {k} has changed since the problem was made, in its values or their order. Every "
        "pass computes it anew, so a random step, a shuffle or a changing file gives other rows. "
        "Call .persist() on the one frame or array that holds all the columns, select X and y from "
        "the result, and make the problem again."
    )


def _composed(outer: Callable[[Any], Other], inner: Callable[[Any], Any], chunk: Any) -> Other:
    return outer(inner(chunk))


def _if_weighted(function: Callable[[Checked], Any], chunk: Checked) -> Any:
    return function(chunk) if len(chunk.observations) else None


def _of_present(add: Callable[[Any, Any], Any], results: Sequence[Any]) -> Any:
    present = [result for result in results if result is not None]
    with np.errstate(all="ignore"):
        return reduce(add, present) if present else None
