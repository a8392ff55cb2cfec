"""A package, so that its real install ends with its last test."""
