"""The covariance of the estimates.

- ``roots``: the form in which a covariance is held.
- ``draws``: sums over clusters or rows, wherever the chunks cut them.
- ``design``: the strata, their draws and the degrees of freedom.
- ``sandwich``: robust, cluster and survey errors, and what they cannot estimate.
- ``with_levels``: the same where a factor is eliminated.
- ``t_distribution``: quantiles and tails.
"""
