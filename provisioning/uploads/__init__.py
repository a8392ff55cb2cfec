"""Working folders, which clients send and nodes unpack in a workspace."""
