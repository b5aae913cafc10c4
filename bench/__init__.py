"""Timings and comparisons. `python -m bench --help` lists them.

Each module in `__main__.BENCHMARKS` has `run(quick) -> rows`, and may have `draw(table, figure)` for a chart and
`shown(table)` for a shorter table than its rows make.
"""
