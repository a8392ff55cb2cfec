"""Which nodes to rent, and which to give back."""
