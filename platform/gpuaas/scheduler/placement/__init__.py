"""Which of the nodes and cards that fit a request it gets."""
