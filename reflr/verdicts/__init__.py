"""Why a problem has no optimum. Floats propose each verdict and exact arithmetic confirms it."""
