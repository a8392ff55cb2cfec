"""Replays a history of jobs through the scheduler that the live system runs."""
