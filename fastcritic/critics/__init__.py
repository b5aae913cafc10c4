"""A critic, which is a reward function: its weights, its signals and its file."""
