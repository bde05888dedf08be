"""The steps before and after a network, which make a file a whole task."""
