"""The dashboard. Its pages only read: every write goes through the REST API."""
