"""Results as text. Nothing is computed here."""
