"""The node's end of the gateway: SSH sessions and connections into ranks."""
