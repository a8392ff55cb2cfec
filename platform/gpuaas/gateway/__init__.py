"""The way into workloads: SSH and HTTP, carried to nodes over the connections that their agents hold."""
