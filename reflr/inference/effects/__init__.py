"""Standardised probabilities, and average marginal effects.

- ``marginal_effects``: the two questions, and the pass that answers them.
- ``population``: the rows to average over, in groups and with some values set.
- ``averages``: the means and their gradients. ``scales``: differences and ratios of those.
- ``columns`` and ``formula_variables``: how the model's columns depend on a variable.
- ``variable_kinds``: whether a formula gives a variable levels, steps or a slope.
- ``changes``: the values that an effect compares.
- ``finite_differences`` and ``discontinuities``: the slopes and the steps of any expression.
"""
