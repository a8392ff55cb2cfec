"""The server's side of the conversation with agents."""
