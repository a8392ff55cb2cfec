"""Renting nodes from clouds, and giving them back."""
