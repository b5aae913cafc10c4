"""The ways to bring in a world of one's own: `arrays`, `table`, `function`, `text_map` and `gym_table`.

To add a file format, write a function from a path to a domain, and enter it in `files.READERS` under its ending.
"""
