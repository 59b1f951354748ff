"""The size limits. Past one of them, reflr refuses before it starts."""

# These two bound the side of a Hessian matrix. A problem with a ridge can do without one, and the
# levels of an eliminated factor are not in it.
MOST_FITTED_PARAMETERS = 5_000
MOST_CERTIFIED_PARAMETERS = 1_000

MOST_CERTIFIED_DIGITS = 1_000
MOST_WRITTEN_ENTRIES = 3_000_000  # in a proof file: 100 MB, and some minutes for its checker
MOST_TIED_COLUMNS = 15_000  # in a lasso: their products with each other take 2 GB
MOST_FORMULA_COLUMNS = 100_000
MOST_BASIS_COLUMNS = 1_000  # of one spline
MOST_DEGREE = 100  # of a polynomial or a spline
MOST_FACTORS_IN_A_TERM = 8  # formulaic looks at every subset of them
MOST_CONTRASTED_LEVELS = 1_000  # with contrasts whose table is dense, such as Helmert's
MOST_CLASSES = 1_000  # or levels of an ordinal model
MOST_MEANS = 1_000  # the groups of margins or effects, and their combinations of values
MOST_COMPARED_CUTS = 9  # by the test of the proportional odds, which chooses among any more
MOST_ROWS_TIMES_CASES = 5_000_000  # of one matched set, whose recursion then keeps 160 MB
MOST_PAIRED_ENTRIES = 50_000_000  # of the pairs of a case and a control, if infer finds separation
MOST_REMEMBERED_ENTRIES = 250_000_000  # 2 GB, for the optimizers that keep each row's gradient
LEAST_LEVEL_SHARE = 1e-14  # of the weight, for a level between two thresholds
