"""Chooses a workload's GPU type and size from what its earlier runs have shown."""
