"""The proof of an optimum, in ball arithmetic. It shares no formula with the float64 code."""
