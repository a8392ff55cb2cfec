"""The GPUs of a node, real or simulated."""
