"""The search for the optimum in float64, which also estimates how far off it is."""
