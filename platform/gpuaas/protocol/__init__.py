"""Typed messages shared by the server, the agent and clients."""
