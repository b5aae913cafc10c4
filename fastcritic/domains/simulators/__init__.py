"""Domains that can only be stepped: `classic` tasks, a user's `function`, and those of `loaders/gym_stepped.py`."""
