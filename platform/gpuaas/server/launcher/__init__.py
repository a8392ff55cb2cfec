"""Starts, watches and stops the server's processes. It imports no Django: the children do."""
