"""The sockets that keep open pages current, and the terminal's."""
