"""The tuning constants of inference, each with its reason. A *rise* is half a deviance."""

ENOUGH_ROUNDING = 2e-12  # an inverse's error is typically under a tenth of Factor.rounding
MOST_QR_PRODUCTS = 10**9  # rows × parameters²: beyond this, QR of sparse rows takes seconds
ENOUGH_ROUNDING_IF_QR_IS_SLOW = 2e-9  # a factor of thousands of levels alone has up to 1e-9
SPARSE_ROUNDING = 1e-8  # of Cholesky's method: up to here QR gives 12 digits with no new columns
LEFT_OVER = 1e-8  # of a column's spread: far above rounding, and far below any real difference
REFINEMENTS = 3  # of a least-squares fit by the normal equations, each of which regains digits

# Descending a surface
MOST_STEPS = 500  # Firth's surface can be so flat that a descent takes a few hundred
STALE_AFTER = 0.05  # a change in the scores up to which a factor still gains a digit a step
LEAST_DAMPING = 1e-10  # separated rows may have no curvature left, and H then no inverse
MORE_DAMPING = 1e6  # the factor by which it grows, until H has one
NEGLIGIBLE_MOVE = 1e-7  # over such a change in the scores, the rise is lost in its rounding
RISE_ERROR = 1e-10  # a rise is wanted to 10 digits,
LEAST_GAIN = 1e-17  # or to the rounding of one row's loss
PATIENCE = 4  # steps without progress, after which rounding has taken over
SECANTS = 20  # H leaves out the curvature of Firth's penalty, which so many secants learn

# Profiles
MOST_TRIALS = 300  # enough to double a stride across float64's useful range, and then bisect
LIMIT_GAP = 1e-7  # Newton's last step squares this share of the root of the rise
LARGEST_SCORE = 1e10  # a profile may bring such a score back to 0, and then has 6 digits of it
KEPT_SURFACES = 4  # infinite terms that share a surface may alternate with some that do not
SAME_RISE = 1e-6  # rises that differ by less are those of one minimum, or of two as good
SAME_SCORES = 1e-2  # minima whose scores all differ by less are one

# The search for the other local maxima of Firth's likelihood
SEARCHED_RISE = 3.0  # it goes on from each that is this near the best, as in a 98% interval
SEARCHED_RISE_IF_HELD = 0.5  # with a parameter held, only the best is wanted
# Observations a parameter, half of each label: from what Firth's penalty adds to almost none.
ADDED = (1.0, 0.03, 1e-8)
# A row can hold a maximum of its own only if at a score of 0 it would add this share to det H,
LEAST_LEVERAGE = 0.25
# and if the loss rises by less than this on the way there. Large data seldom have such a row.
MOST_COST = 20.0
NEAR_ZERO = 2.0  # a score within this has over 40% of the greatest curvature
MOST_ROWS = 100  # that are moved; the others' loss is taken to be its parabola
MOST_SETS = 1_000  # on small data, screening these costs about as much as one descent
MOST_PRODUCTS = 10**7  # which keeps that cost with many columns
STIFF = 1e6  # the weight that holds a row at its target, against 1 for all the rest
LEAST_RIDGE = 1e-9  # above the rounding of H, for a direction that loses all of its rows
# Starts are ranked by (rise + LEVEL) / (leverage moved)². The next two limits were set on the
# low seeds of tests/inference/firth_study.py, where wider ones found no more maxima.
LEVEL = 0.5
WORST_RANK = 4.0
MOST_STARTS = 6
