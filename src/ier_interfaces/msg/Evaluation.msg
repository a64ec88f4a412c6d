# One scheduled evaluation.

uint64 step
float64 mean_return
float64[] returns
