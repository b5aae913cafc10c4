"""Small worlds on which a careless score, ceiling or interval is wrong."""

import pandas as pd

import fastcritic as fc

COLUMNS = ["state", "action", "next_state", "probability", "fitness", "terminated"]


def table(rows, **options):
    return fc.domain(pd.DataFrame(rows, columns=COLUMNS[: len(rows[0])]), **options)


def key_and_door(**options):
    """Waiting is free, so an agent may stop after a lucky episode. The best return is 2.5."""
    rows = [("home", "go", "found", 0.3, 5, False), ("home", "go", "empty", 0.7, 0, False)]
    rows += [(state, "go", "done", 1, 1, True) for state in ("found", "empty")]
    return table(rows + [(state, "wait", state, 1, 0, False) for state in ("home", "found", "empty")], **options)


def ward(**options):
    """Haste wins 60% of episodes in one step, and care wins them all in three."""
    rows = [("in", "rush", "well", 0.6, 1, True), ("in", "rush", "lost", 0.4, 0, True)]
    rows += [("in", "care", "day1", 1, 0, False)]
    for action in ("rush", "care"):
        rows += [("day1", action, "day2", 1, 0, False), ("day2", action, "well", 1, 1, True)]
    return table(rows, **options)


def mine(**options):
    """It pays 10 until it runs out, which it seldom does within a life, and 1 ever after."""
    rows = [("rich", "dig", "rich", 0.99999, 10), ("rich", "dig", "poor", 0.00001, 10), ("poor", "dig", "poor", 1, 1)]
    return table(rows + [(state, "rest", state, 1, 0) for state in ("rich", "poor")], **options)


def catastrophe(chance=4e-10, cost=1e11, **options):
    rows = [("ok", "safe", "ok", 1, 1), ("ok", "risky", "ok", 1 - chance, 2), ("ok", "risky", "ok", chance, -cost)]
    return table(rows, **options)


def pits(**options):
    return fc.from_map("S....\n.H.H.\n.....\n.H.H.\n....G", symbols={"H": {"fitness": -100}}, **options)


def long_walk(**options):
    """Cash pays 1 at once, a walk of 80 steps pays 1,000, and a third action is banned by a huge fine."""
    rows = [(at, "cash", 0, 1, 1, True) for at in range(80)] + [(at, "banned", at, 1, -1e15, False) for at in range(80)]
    return table(rows + [(at, "walk", min(at + 1, 79), 1, 1000 * (at == 79), at == 79) for at in range(80)], **options)


def uneven_weights(**options):
    """Seven corridors, whose scores lie far apart."""
    corridors = [fc.from_map("S" + "." * length + "G", slip=0.1) for length in (1, 6, 2, 3, 4, 5, 7)]
    return fc.combine(corridors, weights=[8, 7, 1, 1, 1, 1, 1], steps=2_000, **options)
