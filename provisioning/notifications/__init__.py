"""Emails and webhooks about what happens to workloads."""
