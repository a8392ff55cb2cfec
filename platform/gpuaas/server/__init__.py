"""The processes that make up a server: their settings, their entry points, and what starts them."""
