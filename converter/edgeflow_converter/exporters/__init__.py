"""A model in forms other than a .eflow file."""
