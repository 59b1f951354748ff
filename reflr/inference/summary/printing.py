"""How an ``Inference`` prints: its rows, and the notes that say what they mean."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import chdtrc

from reflr.display import Table, counted, listing
from reflr.inference.covariance.design import drawn_by
from reflr.inference.exports import number_text
from reflr.inference.summary.coefficients import Coefficients, odds
from reflr.inference.summary.matching_hints import factor_hint
from reflr.inference.summary.variance_inflation import EXTREME, variance_inflation
from reflr.numerics.arrays import Floats, Mask, floats

LARGE_DISPERSION = 1.2  # the errors are then a tenth too small,
CLEAR_DISPERSION = 0.01  # if chance would give as much with no greater probability than this
MOST_NAMED = 50  # of the columns that are left out, which the rows of the table do not show
P_VALUE_ERROR = 1e-6  # a p-value this near the level, relatively, is at it: 0 is then a limit
LARGEST_LOG = 700  # float64 holds the exponential of no more than about this
HUGE_LOG = 1e12  # beyond this, a logarithm no longer fixes the digits of its exponential
NEAR_ONE = 0.01  # a log-odds ratio below this shows in under two of the usual digits
AT_ONE = 1e-11  # and one below this in none of the 12 that an estimate has


def printed(table: Coefficients) -> Table:
    """The title, a row for each estimate, and the notes."""
    rows = [
        [
            name,
            _number(estimate),
            number_text(error),
            p_value_text(log_p),
            *_odds_texts(estimate, ends),
        ]
        for name, estimate, error, log_p, ends in zip(
            table.names,
            table.estimates,
            table.standard_errors,
            table.log_p_values,
            np.c_[table.lower, table.upper],
            strict=True,
        )
    ]
    header = ["", "estimate", "std. error", "p", "odds ratio", "OR lower", "OR upper"]
    problem = table._problem
    method = "Firth's estimates" if table.firth else "Maximum likelihood"
    if problem.sampling_weight is not None and not table.firth:
        method = "Weighted maximum likelihood"
    if problem.matched is not None:
        method = f"Conditional {method.lower()}"
    notes = [
        _data(table),
        _sets(table),
        _thresholds(table),
        _dropped(table),
        _left_out(table),
        *_knots(table),
        _errors(table),
        _missing(table),
    ]
    notes += [_intervals(table), *_fit(table), _dispersion(table)]
    notes += [_firth(table), _gaps(table), _separation(table)]
    notes += [_inflation(table), table._strata_hint, "" if table.firth else factor_hint(problem)]
    return Table(f"{method}: log-odds of {subject_of(table)}", header, rows, [*filter(None, notes)])


def subject_of(table: Coefficients) -> str:
    """What its odds are the odds of."""
    problem = table._problem
    if problem.ordinal:
        return "a higher level, under proportional odds"
    events, against = table._compared()
    event = "each class" if table.events is None else repr(events[0])
    subject = f"{event} against {against!r}" if problem.trials is None else "success"
    return subject + " within a set" * (problem.matched is not None)


def odds_of(table: Coefficients) -> str:
    """The same as the start of a sentence, with the name of any formula's response."""
    source = table._problem.source if table._problem.trials is None else None
    return f"{f'{source.response}: odds' if source else 'Odds'} of {subject_of(table)}"


def kind_of_intervals(table: Coefficients) -> str:
    kind = "Wald" if table.intervals == "wald" else "penalised " * table.firth + "profile"
    return f"{100 * table.level:.10g}% {kind} intervals{_only(table)}"


def _data(table: Coefficients) -> str:
    problem = table._problem
    if problem.sampling_weight is not None:
        return f"{table._counts()} The counts leave out the sampling weights."
    return table._counts() + " Weights count as frequencies." * (problem.sample_weight is not None)


def _sets(table: Coefficients) -> str:
    if not table.sets:
        return ""
    note = f"They are in {counted(table.sets, 'matched set')} with both outcomes."
    if idle := table.uninformative_sets:
        rows = counted(table._uninformative_rows, "row")
        note += (
            f" Left out {counted(idle, 'set')} of {rows} with one outcome, and so no information."
        )
    return note


def _thresholds(table: Coefficients) -> str:
    if not table._problem.ordinal:
        return ""
    *lower, _ = table.class_counts
    note = (
        "An odds ratio above 1 favours the higher levels. A threshold has odds in its place: "
        f"{table.names[-1]!r} has those of {lower[-1]!r} or lower, where all columns are 0."
    )
    if len(lower) > 1 and not all(table._intercepts):
        note += " proportional_odds() tests whether the odds ratios are the same at every cut."
    return note


def _dropped(table: Coefficients) -> str:
    if not (source := table._problem.source) or not source.dropped:
        return ""
    causes = listing([f"{count:,} in {name!r}" for name, count in source.missing.items()])
    note = f"Dropped {counted(source.dropped, 'row')} for missing values: {causes}."
    if (design := table._fitted.covariance.design) and (kept := design.incomplete):
        note += f" The survey's design keeps {kept:,} of them, with weight 0."
    return note


def _left_out(table: Coefficients) -> str:
    if not (source := table._problem.source) or not (names := source.design.left_out):
        return ""
    return (
        f"Left out {listing([*map(repr, names)], MOST_NAMED)}, which earlier columns determine. "
        "The estimates of those columns include any effect of what is left out."
    )


def _knots(table: Coefficients) -> Iterator[str]:
    source = table._problem.source
    for spline, state in source.design.state.items() if source else ():
        if len(knots := [f"{x + 0:.6g}" for x in sorted({*state.get("knots", ())})]) > 2:
            yield f"{spline} has knots at {listing(knots[1:-1])}, from {knots[0]} to {knots[-1]}."


def _dispersion(table: Coefficients) -> str:
    if (dispersion := table.dispersion) is None or drawn_by(table._problem):
        return ""
    note = f"Dispersion {dispersion:.3g} (Pearson's statistic over its degrees of freedom)."
    is_clear = chdtrc(table.residual_df, dispersion * table.residual_df) < CLEAR_DISPERSION
    if dispersion > LARGE_DISPERSION and is_clear and table.errors == "model":
        note += (
            " The groups vary more than independent trials would, so these errors are too small. "
            + 'Pass errors="robust" to infer'
            + ", without firth" * table.firth
            + "."
        )
    return note


def _missing(table: Coefficients) -> str:
    names = _named(table, np.isnan(table.standard_errors))
    design = table._fitted.covariance.design
    return f"There is no error for {names}: {design.why_missing}." if names and design else ""


def _inflation(table: Coefficients) -> str:
    factors = variance_inflation(table)
    return (names := _named(table, factors > EXTREME)) and (
        f"Nearly dependent columns: the variances of {names} are inflated up to "
        f"{factors.max():.2g} times, so these estimates mean little one by one. Drop one of the "
        "columns or, if they are powers or products of a variable, centre it."
    )


def _named(table: Coefficients, which: Mask) -> str:
    return listing([repr(table.names[j]) for j in np.flatnonzero(which)])


def _errors(table: Coefficients) -> str:
    if (design := table._fitted.covariance.design) is None:
        drawn = drawn_by(table._problem)
        return f"Model-based errors{f', which ignore the {listing(drawn)}' if drawn else ''}."
    if table.errors == "robust":
        return "Robust (sandwich) errors."
    draws = counted(design.draws, design.draw)
    within = f" in {len(design.strata):,} strata" if len(design.strata) > 1 else ""
    return (
        f"{table.errors.capitalize()} (sandwich) errors from {draws}{within}; "
        f"t has {counted(round(table.df), 'degree')} of freedom."
    )


def _intervals(table: Coefficients) -> str:
    if _only(table):
        return f"{kind_of_intervals(table)}, with tests to match; the limits are odds ratios."
    tests = "likelihood-ratio " * (table.intervals == "profile")
    return f"{kind_of_intervals(table)} and {tests}tests; the limits are odds ratios."


def _only(table: Coefficients) -> str:
    if len(table._profiled) in (0, len(table.names)):
        return ""
    names = listing([repr(table.names[j]) for j in table._profiled])
    return f" for {names}, and Wald's for the rest"


def _fit(table: Coefficients) -> list[str]:
    """The deviance and the criteria mean nothing unless the observations are independent."""
    r_squared = f"McFadden's pseudo-R² {table.pseudo_r_squared:.4g}."
    if drawn_by(table._problem):
        return [r_squared]
    return [
        f"Deviance {table.deviance:.6g} on {table.residual_df:,.10g} degrees of freedom, "
        f"null deviance {table.null_deviance:.6g}.",
        f"AIC {table.aic:.6g}, BIC {table.bic:.6g}, {r_squared}",
    ]


def _firth(table: Coefficients) -> str:
    others = f" They are the highest of {table._maxima} local maxima that were found."
    return "Firth's estimates are tested, not proved." * table.firth + others * (table._maxima > 1)


def _gaps(table: Coefficients) -> str:
    rejected = table.p_values < (1 - table.level) * (1 - P_VALUE_ERROR)
    gaps = (table.lower < 0) & (table.upper > 0) & rejected
    names = _named(table, gaps)
    return names and f"For {names}, the test rejects 0 but not all values on either side."


def _separation(table: Coefficients) -> str:
    if not (error := table.separation):
        return ""
    found = f"{error.kind.capitalize()} separation{' up to rounding' * error.up_to_rounding}"
    rows = counted(len(error.rows), "row" if table._problem.trials is None else "group")
    effect = "rule out a class in {}" if table.events is None else "predict {} perfectly"
    if table._problem.ordinal:
        effect = "put {} on one side of a threshold with certainty"
    if table.sets:
        effect += " within their sets"
    note = f"{found}: the data {effect.format(rows)}."
    if table.firth:
        note += " Only the penalty keeps these estimates finite."
    elif table.intervals == "wald":
        note += " A Wald interval says nothing of an infinite estimate."
    if np.isnan(table.estimates).any():
        note += " Any value of an undetermined estimate fits equally well."
    return note


def p_value_text(log_p: float) -> str:
    """A p-value to three digits, however small."""
    return _exp_text(log_p, 3)


def _number(value: float) -> str:
    return "undetermined" if math.isnan(value) else number_text(value)


def _odds_texts(estimate: float, ends: Floats) -> list[str]:
    """An odds ratio and its limits, with digits enough to tell them from 1 and from each other."""
    logs = [float(estimate), *map(float, ends)]
    half_width = (logs[2] - logs[1]) / 2
    digits = max(_digits_to_differ(estimate), _digits_to_differ(half_width))
    return [_exp_text(log, digits) for log in logs]


def _digits_to_differ(log: float) -> int:
    """Enough that an odds ratio near 1, as of one second, does not print as 1."""
    return min(2 - math.floor(math.log10(abs(log))), 12) if AT_ONE < abs(log) < NEAR_ONE else 4


def _exp_text(log: float, digits: int) -> str:
    if math.isnan(log):
        return "-"
    if not LARGEST_LOG < abs(log) < HUGE_LOG:
        return f"{odds(floats(log)):.{digits}g}"
    power = math.floor(log / math.log(10))
    return f"{math.exp(log - power * math.log(10)):.{digits}g}e{power:+}"
