"""Getting data into a program: downloads, image files, folders and windows of a series."""
