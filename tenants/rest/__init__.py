"""Turns plain functions into authenticated, scoped, documented REST routes. Every layer's `api` is built on it."""
