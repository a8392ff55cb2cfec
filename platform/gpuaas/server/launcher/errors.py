"""What stops a start."""


class LaunchError(Exception):
    """Printed as it is, with no traceback: its text says what happened, why, and what to do."""
