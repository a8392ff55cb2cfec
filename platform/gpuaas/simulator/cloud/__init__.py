"""Replays a history through the scheduler and the autoscaler, on a simulated cloud."""
