"""Saves a rank's checkpoint folder through the server, and restores it.

The tenant controls the folder, even while it is read, and the agent is root. So every name in it is opened relative to
its parent's descriptor, and no link is ever followed.
"""
