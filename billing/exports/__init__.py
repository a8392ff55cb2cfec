"""Datasets as files. A dataset is a `Table` that reads a page at a time, and a writer turns it into chunks."""
