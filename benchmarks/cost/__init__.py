"""Compare the cost model with a GPU, and fit its rates. `docs/measurements.md` has the steps."""
