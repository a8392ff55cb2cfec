"""Pure decisions: a snapshot in, a plan out. Nothing here reads a clock, a database or a network."""
