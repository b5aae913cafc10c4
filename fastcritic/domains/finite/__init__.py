"""Domains whose environments are tables, and what only a table allows."""
