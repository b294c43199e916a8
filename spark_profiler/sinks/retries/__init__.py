"""How a retry knows that a write has been made."""
