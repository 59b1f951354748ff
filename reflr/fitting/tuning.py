"""The engine's tuning constants, each with its reason.

A *move* or a *drift* is the largest change in any score. ν is Newton's decrement, and R the length
of the longest row, as in :mod:`reflr.fitting.accuracy`. An *ulp* is the gap between two
neighbouring floats. Only the constants under "Accuracy and existence" can make an answer wrong: the
rest decide how long it takes.
"""

# Accuracy and existence
EXISTS_BELOW = 0.05  # νR < 1 shows an optimum, but on separated data νR tends to 1 from above
INDEPENDENT_BELOW = 0.25  # a dependence needs 1, and the spreads in that test are only surveyed
TINY_ENTRIES = 1_000  # up to here higher precision is cheap, so even near-zeros get 12 digits
MIXED_SUM_ULPS = 0.75  # what a chunked sum loses, in ulps of its terms' total size
SORTED_SUM_ULPS = 3.0  # where labels come in runs, the terms share a sign and it loses more
FACTOR_ULPS = 8  # the error of an inverse, in ulps for each unit of the condition number
MOST_ROUNDING = 0.01  # a factor with a larger error is made again by the next method
TRUSTED_DRIFT = 0.25  # within it no curvature has even doubled, so a factor still serves
SETTLED = 1e-3  # a move this short changes no curvature by more than a thousandth
SIMULATIONS = 2  # draws of rounding errors, where no matrix bounds them
SAFETY = 10  # both of two normal draws fall short of a tenth of their deviation 1 time in 150
SIMULATION_SHARE = 0.03  # their solutions leave this share of what one direction holds
KKT_SAFETY = 4  # the errors of a lasso's slopes and signs are first-order estimates
WIDEST_TIE = 2.0**-15  # the slack of float32; a shift of a column earns it no more
SCREENING_MARGIN = 3e-4  # above the widest slack that the KKT check allows a tie, that of float32
FLAT_BEYOND = 746.0  # past this score the curvature underflows to 0
FLOAT64_DIGITS = 15  # what fit asks of balls, when float64 could not keep the promise
TIE_DIGITS = (60, 400)  # a slope that equals the L1 strength to 400 digits is a tie
TIE_WORK = 500_000  # scores × digits, about half a second: fit looks no further on larger data,
FEWEST_TIE_DIGITS = 20  # but always so far, which keeps the promise unless a direction is flat
HELD_SLOPE = 1e-15  # of the L1 strength: a flat direction that slopes less is a tie
REFINEMENT_GAIN = 30  # a step of refinement that shrinks ν less shows that its solver has failed
REFINED_MOVE = 0.1  # within it no curvature changes by a quarter, so twice a step covers the error
MOST_ROOT_ROUNDING = 0.25  # nor does a preconditioner's error, if it is to solve alone
MOST_REFINEMENTS = 12  # each gains two digits or more, and at most some 20 are wanting

# Coordinates
TAME_EXPONENT = 30  # columns within 2**±30 need no scaling, even in float32
RIDGE_HEADROOM = 20  # a column that the ridge dominates gets a ridge of at most about 2**40
STRONGEST_LASSO = 1e200  # it holds any coefficient at zero, and products with it stay finite

# Newton's method
MOST_STEPS = 200  # ordinary data take 5 to 15, and a row on its way to underflow about 100
MOST_ROUGH_STEPS = 10  # by then rounding, and not distance, is what keeps steps long
ROUGH_ABOVE = 3e-5  # after a step that changes a typical score so much, another is sure to follow
CLOSE = 1e-7  # while a step changes a typical score by more, an error estimate would be wasted
STUCK_WITHIN = 1e-2  # a move this short should shrink ν many times over,
STUCK_CONTRACTION = 0.9  # so if it leaves this share of ν, rounding has taken over
RUNNING_OFF = 0.5  # on separated data each step moves a score by about 1
WELL_APART = 0.5  # a margin that no rounding of a score accounts for
NOTHING_TO_GAIN = 0.03  # at this ν, the rows that run off hold a thousandth of one probability
DEAR_HESSIAN = 1e8  # rows × parameters²: from here a QR factorisation takes tenths of a second
VALUE_ROUNDING = 1e-9  # a rise of the objective by this share is more than its rounding
FAR = 20.0  # a score, or a move, that leaves a row a hundred-millionth of its curvature
DAMPING = 0.01  # damping can then hold back about this share of the last step's progress
CONVERGED_SHARE = 1e-6  # a parameter that makes less of a move is taken to be rounding
FEW = 0.1  # work on this share of the rows or columns is cheap beside a pass

# The Hessian as a matrix
GRAM_ENTRIES = 2**18  # a block of it and its squares stay in cache
SHORTEST = 2_048  # rows: wide data need tall blocks for a matrix product to reach its speed
TALLEST = 8_192  # rows: float32 sums of more would lose the two digits that a factor needs
HESSIAN_PASSES = 2.3  # a float32 Hessian costs this many gradients, as measured,
PARAMETERS_A_PASS = 80  # and one more for each so many parameters
FOLLOWED_PARAMETERS = 200  # of many classes: following errors to more costs more than balls
LAST_STRETCH = 0.02  # a factor made with this much of a move to go will serve to the end
SMALL_DATA_DRIFT = 1e-3  # on small data a Hessian costs little more than a gradient
FEW_ROWS_DRIFT = 0.03  # from here on, see whether only a few rows have drifted

# Measured costs, in multiplications of a matrix product
CHOLESKY_COST = 0.7  # for each of a square matrix's columns³
COPY_COST = 400  # for each entry of a matrix that is picked out, and then multiplied by a vector
PAIR_COST = 8e3  # for each row and class, in a step of the interior-point method
CALL_PAIRS = 1e4  # NumPy's calls in such a step cost as much as so many pairs

# The Hessian as products
FEWEST_PARAMETERS_FOR_PRODUCTS = 200  # a smaller matrix is factored in about a millisecond
MATRIX_PAYS_UP_TO = 40  # products: an easy fit takes some 4 matrices, or some 160 products
# Measured costs, in multiplications of a product with many scores.
READING_COST = 4  # of an entry, from memory
SCORE_COST = 60  # of the arithmetic on each score and each parameter
CALL_COST = 3e5  # of NumPy's calls for one product
SPARSE_GRAM_COST = 200  # of one term of a sparse Gram matrix, against one of a dense one
MATRIX_SPEED = 8  # how much faster BLAS multiplies and factors square matrices
LARGEST_BLOCK = 1_000  # columns: a larger block for each score costs as much as it saves
FEWEST_ROUNDS = 150  # conjugate gradients get these, before a costlier way is tried
MOST_ROUNDS = 10_000  # where there is no other way
LOOSEST_SHARE = 0.2  # of the gradient, that a step may leave: fewer rounds need more steps
TIGHTEST_SHARE = 1e-7  # past this, the recurrence's residual drifts from the true one
REFINING_SHARE = 1e-3  # a second solution, for what the first left over
LEFT_OVER = 0.2  # of the allowed error, for what a solution leaves, as the ridge bounds it
ROUGH_SIMULATION = 0.05  # of the noise, that a solution may leave where the ridge nearly suffices
SINGLE_UP_TO = 1e5  # a column's curvature over its ridge: up to here float32 products do
TIGHTEST_SINGLE_SHARE = 1e-5  # and only for solutions that may leave this much
GUIDE_SHARE = 1e-12  # a gradient in balls is dear, so each step should gain all it can
LAST_STEP = 1e-8  # the square of such a move is below the rounding of a score
REFITTED_ABOVE = 1.0  # a move that can change curvatures e-fold calls for a new preconditioner
PARAMETERS_A_ROW = 1.2  # from here on, the Woodbury identity repays its triangles
MOST_LEAD = 100  # of a class's mass: a curvature changes by 1% at most, and two digits cancel
STANDS_OUT = 5  # a column gets a scale of its own if it varies this much more than others

# The start
FIRST_LENGTH = 1.3  # the curvature falls as the scores spread, so the first step falls short
SAMPLED_SHARE = 0.08  # of the rows: fitting them costs about the one pass that more would save
MOST_SAMPLED_SHARE = 0.25  # a larger sample saves less than it costs
ROWS_A_PARAMETER = 20  # with so many rows for each, a Hessian is well conditioned and typical
FEWEST_SAMPLED = 2_000  # fewer rows cost as many calls of NumPy
SAMPLE_RIDGE = 0.05  # in rows' worth of curvature: it settles only what the sample leaves open
SURVEYED_FOR_FLAGS = 1_000  # rows: enough to tell a flag of 1% from one of 0.1%
ENOUGH_FLAGGED = 100  # rows in the sample, which fix a flag's coefficient to about 0.2

# The interior-point start
FEWEST_INTERIOR_PARAMETERS = 100  # with fewer, a hundred Newton steps are quick enough
FIRST_SLACK = 1e4  # from a slack far below the optimum's margins, every step is short
KEPT = 0.03  # the least share of a probability or a slack that is left after a step
CLIPPED = 0.002  # at 0 real tables took a quarter more steps, and at 0.05 a tenth more
CORRECTORS = 3  # they save a third of the steps, and each costs a fraction of one
CENTRAL = 10  # a pair strays if its product is further than this factor from μ
HOPED_FACTOR = 1.5  # a corrector mends the pairs for a step this many times as long,
HOPED_MORE = 0.1  # and this much longer still,
LONG_ENOUGH = 0.9  # unless the step is nearly whole as it is
MOST_INTERIOR_LEAD = 10  # its steps need a curvature only to a tenth, but every digit of the factor
LEAST_CENTRING = 1e-4  # μ falls no faster, or the linearised logarithms would lag behind
INTERIOR_MOVE = 0.003  # from there Newton's own steps converge at once, even for rare classes
SMALL_BARRIER = 1e-6  # of the objective: a larger μ still holds the rows far from where they belong
INSIDE = 1e-3  # a slope this share below the L1 strength holds its coefficient at 0
ZEROING_RISE = 1e-3  # of the objective: if the zeros add more, many of them are wrong
MOST_INTERIOR_STEPS = 160  # real tables took 15 to 50, and the worst 75
INTERIOR_PATIENCE = 8  # steps with no gain, once μ is small: rounding has then led them astray
LOST_PIVOT = 1e-12  # of its diagonal entry: the matrix's rounding then begins to slow the steps

# The lasso
FEW_COLUMNS = 200  # up to here all columns are worked on at once, and relations sought exactly
TRUSTED_MOVE = 0.5  # within it the parabola holds, so a step is taken whole and keeps its zeros
PROPOSAL_MOVE = 0.01  # over the number of columns: then few are near enough to zero to be wrong
ENTERS_ABOVE = 1 + 1e-9  # times the strength, or a repeated column would enter by rounding
FLUNG_PATIENCE = 12  # steps, after which rows without curvature call for the interior-point start
MOST_PROXIMAL_WORK = 10  # so do solutions that cost as much as so many of its steps
PATIENCE = 8  # steps, after which a float32 Hessian is suspected of holding the search back
DIAGONAL_SHARES = (1e-6, 1e-13)  # a little above the rounding of a float32 and a float64 Hessian
FIRST_PROGRESS = 1e-12  # of the total weight: a warm start needs almost no damping
LARGEST_PROXIMAL = 2_500  # parameters: up to here a dense matrix pays, as many solutions use it
MOST_SIGN_CHANGES = 1_000  # rounds for one step with a matrix, each of which is cheap
ROUGH_SIGN_CHANGES = 4  # and with products, each of which costs a solution
PROXIMAL_SHARE = 0.05  # of the slope, that such a solution may leave
PROXIMAL_ROUNDS = 200  # on nearly dependent columns more would be wasted on the wrong signs
MOST_HALVINGS = 12  # a shorter step gains no more than stopping at the first zero
MOST_WORKING_SETS = 50  # each may double the last, so this is far more than any width needs
FLAT_WORK = 2e7  # scores × parameters² × steps: balls follow a flat direction for about a second,
FEWEST_STAGES = 8  # and not at all if that buys fewer steps
EXPONENTIAL_COST = 1_000  # what each score adds to those parameters², for its many digits
HASTY_VISITS = 3  # to one active set: after these, balls go to its optimum whatever that takes
MOST_ACTIVE_SETS = 2_000  # a proposal is usually right, or wrong in a few signs
FARTHEST_PREDICTION = 2.0  # along a path, in lengths of the last step
LEVEL_STEP = 1e-12  # of the strength: a proposal leaves a gentler slope to the active-set method
LEVEL_SLOPE = 1e-15  # of its terms' sizes: a smaller slope is rounding, and so not uphill

# The lasso's start on sparse data
MOST_GRADIENT_STEPS = 500  # text took 60 to 200; what needs more is ill-conditioned
SETTLED_STEPS = 8  # with no change of sign, and an eighth of all steps more, as slow ones come late
LEAST_CURVATURE = 1e-3  # added to each row's, so that no column's step grows without bound
RELAXATION = 0.95  # each step first tries a Lipschitz constant this much lower,
BACKTRACKING = 1.6  # and raises it this much if it fails: about one in nine does
MOST_LIPSCHITZ = 1e12  # past this the steps are lost in rounding

# Naming a dependence or a separation
RELATION_ROWS = 2_000  # a relation is sought on so many, and then checked on all
RELATION_ROUNDS = 4  # one to solve, one to weigh the rows, one to refine, and one to check
TIED_BELOW = (1.0, 8.0)  # margins that may belong to rows on the boundary: usual, and rare
EXACT_SEARCH_ENTRIES = 5_000  # up to here, balls can afford to look for a gap of one ulp
NAMED_COLUMNS = (1, 2, 3, 4, 8)  # a message names so few columns, if they are enough
NEAREST_CLASSES = 64  # so many pairs of classes try those columns, at a few ms each, before all do
OVERLAP_ROWS = 4  # a parameter, added each round: from 2 on, random rows are seldom separable
OVERLAP_ROUNDS = 6  # a sample that is still separated then suggests that all the rows are
BUILT_PAIRS = 2**15  # at a time, for exact margins: some tens of megabytes

# Rows that Dask holds
MOST_PASSES = 60  # Newton steps: ordinary data take 3 or 4, and a far outlier some dozens
REUSED_DRIFT = 0.01  # within it, a step by the last Hessian still gains two digits
MOST_LISTED_ROWS = 100_000  # of those that a direction separates, so that the client stays small

# The rows that a proof's bound uses
COVERAGE = 12  # a row is drawn with this many times its leverage, which covers every direction
FEWEST_PROOF_ROWS = 200  # so few cost nothing, and a larger subset gives a tighter bound
