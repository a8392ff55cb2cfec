"""Requests that arrive one by one and never leave, placed by the live scheduler on a fleet with GPU fractions."""
