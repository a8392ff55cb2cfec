"""The SSH port, for people and for agents."""
