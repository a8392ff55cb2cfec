"""The cycle: take a snapshot of a pool, have the scheduler plan it, and apply the plan."""
