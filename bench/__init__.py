"""Timings and comparisons, through the public interface. Run each with `python -m bench.NAME`."""
