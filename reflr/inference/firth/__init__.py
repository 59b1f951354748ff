"""Firth's bias-reduced estimates. The rows must be in memory.

- ``penalised_likelihood``: the objective, and the search for its highest maximum.
- ``starts``: where that search begins.
- ``descents``: many of its descents at once.
- ``restricted``: a smaller model under a larger one's penalty.
"""
