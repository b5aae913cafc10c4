"""Tasks. `domain` says what every one offers, and `loading` is what `fastcritic.domain` calls.

finite/   domains whose environments are tables, and their exact solvers
builtin/  one file for each built-in world, or family of worlds
loaders/  one file for each way to bring in a world of one's own
"""
