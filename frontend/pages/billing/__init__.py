"""A tenant's pages about its money."""
