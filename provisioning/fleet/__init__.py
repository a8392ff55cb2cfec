"""Pools, nodes and their devices."""
