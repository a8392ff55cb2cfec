"""The operator's pages, which see every tenant."""
