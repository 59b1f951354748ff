"""The size limits. Past one of them, reflr refuses before it starts."""

MOST_FITTED_PARAMETERS = 5_000
MOST_CERTIFIED_PARAMETERS = 1_000
MOST_CERTIFIED_DIGITS = 1_000
