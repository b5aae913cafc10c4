"""Tasks: what every domain offers, finite tables and their solvers, built-in worlds, and ways to bring one in."""
