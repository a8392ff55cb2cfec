"""Volumes and the operator's mounts: the part that both runtimes share.

A file server can stop answering at any moment, so whatever touches a source runs in a thread that nobody waits for
without a limit.
"""
