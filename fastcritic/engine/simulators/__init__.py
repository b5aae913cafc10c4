"""Lifetimes of the learners that have no table, in simulators and in finite domains. `simulate` sends them here."""
