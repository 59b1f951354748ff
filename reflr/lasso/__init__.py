"""The optimum with an L1 penalty.

Once it is known which coefficients are not zero, and their signs, the L1 term is linear. What is
left is a smooth problem, the *face*, for the same search and the same proof as any other. So the
work here is to guess the signs, and then to confirm or correct them.
"""
