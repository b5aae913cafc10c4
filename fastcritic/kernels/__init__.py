"""Compiled code on flat arrays. Nothing here checks bounds, or knows of files, names or pandas."""
