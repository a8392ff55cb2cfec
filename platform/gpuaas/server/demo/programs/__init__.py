"""Small real programs for the demo's templates. They pace themselves, and take little of a CPU."""
