"""The ways to bring in a world of one's own: `arrays`, `table`, `function`, `text_map`, `movingai` and `gym_env`.

To add a file format, write a function from `path` to a domain, and enter it in `files.READERS` under its ending. Its
other arguments become the domain's parameters. Another encoding of a table needs only that entry and a line in
`files.read_frame`. The endings are listed for users in `load_domain`'s docstring and in `describe`'s help.
"""
