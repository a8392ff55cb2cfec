"""Serves SFTP and scp for images that have neither. It runs as a process of its own, on the standard library alone."""
