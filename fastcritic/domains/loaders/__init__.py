"""The ways to bring a world in. `files.READERS` maps a file's ending to one."""
