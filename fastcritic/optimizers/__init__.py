"""Searching for the best critic. `driver.optimize` runs any of the methods, one to a file."""
