"""GPU types, offers and launch templates."""
