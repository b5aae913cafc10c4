"""The order of a table's rows changes nothing, and its default start rests on its names and its graph."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import fastcritic as fc

COLUMNS = ["state", "action", "next_state", "probability", "fitness", "terminated", "event", "environment"]
LABELS = [
    ["s2", "s10", "S2", "s02", "a"],
    [0, 1, 7, -3],
    ["0", "10", "9", "-1"],
    [0.5, -0.0, 2.0],
    ["1.5", "1.50", "x", 3],
    [(0, 1), (0, 10), (0, 2)],
]


@st.composite
def tables(draw):
    def some(choices):
        return draw(st.lists(st.sampled_from(choices), min_size=1, max_size=3, unique=True))

    states, actions = (some(draw(st.sampled_from(LABELS))) for _ in range(2))
    outcome = st.tuples(*map(st.sampled_from, (states, [0.0, -0.0, 1.0], [False, True], [None, "", "e10", "e9"])))
    rows = [
        (state, action, ahead, chance, *rest, environment)
        for environment in some(["north", "east"])
        for state in states
        for action in actions
        for chance in draw(st.sampled_from([[1.0], [0.5, 0.5], [0.1, 0.2, 0.7]]))
        for ahead, *rest in [draw(outcome)]
    ]
    dropped = draw(st.sampled_from([[], ["terminated"]]))
    return [pd.DataFrame(each, columns=COLUMNS).drop(columns=dropped) for each in (rows, draw(st.permutations(rows)))]


@settings(max_examples=80, deadline=None, derandomize=True, database=None)
@given(tables())
def test_any_order_of_the_rows_gives_the_same_domain(pair):
    one, other = (
        (each.fingerprint, repr(each.states), each.actions, each.events, list(each.inferred.items()))
        for each in map(fc.domain, pair)
    )
    assert one == other


def world(steps, **options):
    """`a>b` is a step, and `a!b` a terminal one. A state's spare actions stay in it."""
    parsed = [(*step.replace("!", ">").split(">"), "!" in step) for step in steps.split()]
    rows = [
        (state, action, ahead if state == source else state, 1, ends and state == source)
        for state in dict.fromkeys(source for source, _, _ in parsed)
        for action, (source, ahead, ends) in enumerate(parsed)
    ]
    return pd.DataFrame(rows, columns=["state", "action", "next_state", "fitness", "terminated"]).assign(**options)


def test_lifetimes_are_the_same_to_the_bit():
    table = world("home>park park>shop shop!done shop>home").assign(fitness=range(12))
    lived = [fc.evaluate(each, "naive", lifetimes=8, steps=200)["naive"].fitness for each in (table, table[::-1])]
    assert_array_equal(*lived)


def test_labels_are_in_natural_order():
    assert fc.domain(world("s10>s2 s2>B B>a a>1e1 1e1>-2.5 -2.5>9 9>s10")).states == [
        "-2.5",
        "9",
        "1e1",
        "a",
        "B",
        "s2",
        "s10",
    ]


@pytest.mark.parametrize(
    ("steps", "start"),
    [
        ("shop>home park>shop home>park shop!done", "home"),
        ("poor>poor rich>poor", "rich"),
        ("day1!well in>day1 in!lost", "in"),
        ("2>1 1>0 0>1", "0"),
        ("0>0 1>0 2>1", "2"),
        ("a>START 0>a START>0", "START"),
        ("alone>alone z>y y>y", "z"),
        ("high!low mid>high low>mid", "low"),
        ("done>mid mid!done way>mid", "way"),
        ("b>b a>a", "a"),
    ],
)
def test_the_default_start(steps, start):
    domain = fc.domain(world(steps))
    assert str(domain.states[domain.environments[0].start.argmax()]) == domain.inferred["start"] == start


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (world("a>b b>a", start=[1, 2, 0, 0]), {}, "rows of a give 1.0 and 2.0"),
        (world("0>1 1>0"), {"start": [0.0, 1.0]}, "states or their chances"),
        (world("a>a b>b", environment=list("xxyy"), weight=[0.2, 0.2, None, None]), {}, "others have none"),
    ],
)
def test_a_table_that_has_two_readings_is_refused(table, options, message):
    with pytest.raises(fc.InputError, match=message):
        fc.domain(table, **options)
