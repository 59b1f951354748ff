"""The likelihood around its maximum, on the engine's objective.

- ``optimum``: the maximum, from the engine.
- ``loss_difference``: the loss less its value there, and the inverse Hessian.
- ``coordinates``: columns in which that inverse keeps its digits.
- ``minimisation``: Newton's method on the difference, with or without a constraint.
- ``batched_profiles``: many profile-likelihood limits and tests at once.
- ``profile``: the careful search for one parameter's, where those do not settle.
- ``deviance``: the deviance and the null model.
"""
