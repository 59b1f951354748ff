"""Choosing among models, and judging one.

- ``path`` and ``screening``: the optimum at each of many strengths of a penalty.
- ``units``: what folds and resamples are drawn from.
- ``cross_validation`` and ``fold_paths``: the strength that predicts best.
- ``validation`` and ``performance``: how well a model will predict new rows.
"""
