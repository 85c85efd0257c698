"""Arrays in, arrays out: the solvers know nothing of labels or plots."""
