"""Worlds in the forms that other tools and spreadsheets give them, their variables, and solving without a discount."""

import dataclasses
import io
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.io import savemat

import fastcritic as fc

with warnings.catch_warnings(action="ignore"):
    import mdptoolbox
    import mdptoolbox.example

ERRAND = """state,action,next_state,probability,fitness,terminated,event
home,walk,park,0.8,0,false,
home,walk,home,0.2,-1.5,false,trip
home,bus,shop,1.0,-1200.25,false,fare
park,walk,shop,1.0,2,false,
park,bus,home,1.0,-0.5,false,fare
shop,walk,done,1.0,1500,true,arrive
shop,bus,home,1.0,-0.5,false,fare
"""
FRAME = pd.read_csv(io.StringIO(ERRAND))
CHAIN = np.eye(3)[[1, 2, 2]]


@pytest.fixture
def load(tmp_path):
    def write_and_load(text, name="world.csv", **parameters):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return fc.domain(tmp_path / name, **parameters)

    return write_and_load


def values(domain, gamma=0.5, **options):
    return fc.solve(domain, gamma=gamma, **options).values[0]


@pytest.mark.parametrize("header", ["idstatefrom,idaction,idstateto,probability,reward", "s, a, sp, p, r"])
def test_other_tools_names_for_the_columns(load, header):
    assert_allclose(values(load(f"{header}\n1,1,1,1,1\n1,2,2,1,0\n2,1,2,1,3\n2,2,1,1,0\n")), [3, 6])


def test_idoutcome_numbers_the_environments_and_columns_can_be_mapped(load):
    two = load("idstatefrom,idaction,idoutcome,idstateto,probability,reward\n0,0,0,0,1,1\n0,0,1,0,1,3\n")
    assert_allclose(fc.solve(two, gamma=0.5).values.ravel(), [2, 6])
    text = "here,move,there,gain\n0,0,0,1\n"
    assert values(load(text, columns="state:here,action:move,next_state:there,reward:gain")) == pytest.approx(2)
    with pytest.raises(fc.InputError, match="columns=state:NAME"):
        load(text)


def test_a_log_is_counted_and_says_how_thin_it_is(load):
    log = load("state,action,reward,next_state\n0,0,1,0\n0,0,1,0\n0,0,0,0\n0,0,1,0\n")
    assert values(log, 0.9) == pytest.approx(7.5)
    assert "counted from 4 steps, at least 4" in repr(fc.solve(log))
    assert load("s,a,r,sp,count\n0,0,1,0,3\n0,0,0,0,1\n").fingerprint == log.fingerprint
    episodes = load("episode,t,s,a,r,sp\n1,0,a,go,0,b\n1,1,b,go,8,c\n2,0,b,go,4,c\n")
    assert fc.solve(episodes, gamma=0.5).start_value == pytest.approx((3 + 6) / 2)
    assert episodes.inferred["episodes end"] == "in c, which no step leaves"
    with pytest.raises(fc.InputError, match="'likelihood' looks like probabilities"):
        load(ERRAND.replace("probability", "likelihood"))


@pytest.mark.parametrize(
    "text",
    [
        ERRAND.replace(",", ";"),
        ERRAND.replace(",", "\t"),
        ERRAND.replace(",", ";").replace(".", ","),
        ERRAND.replace("-1200.25", '"-1,200.25"').replace("1500", '"1,500"').replace("0.8", "80%"),
        "An errand, by bus or on foot\n\n" + ERRAND,
        "An errand;;;\n" + ERRAND.replace(",", ";"),
        FRAME.assign(Remarks=["slow, but free", *[None] * 6]).to_csv(index=False),
        FRAME.to_csv(),
        FRAME.to_csv(sep=";", decimal=","),
    ],
    ids=range(9),
)
def test_a_table_as_spreadsheets_and_pandas_save_it(load, text):
    assert load(text).fingerprint == load(ERRAND).fingerprint


def test_a_misspelt_column_and_an_ambiguous_comma_are_refused(load):
    with pytest.raises(fc.InputError, match="Did you mean 'probability'"):
        load(ERRAND.replace("probability", "probabilty"))
    with pytest.raises(fc.InputError, match="decimals or thousands"):
        load("state;action;next_state;reward\n0;0;0;1,500\n")


def test_the_types_of_the_columns_change_nothing(load, tmp_path):
    plain = load("state,action,next_state,reward\n0,0,1,1\n1,0,0,2\n")
    assert load("state,action,next_state,reward\n0,0,1.0,1\n1,0,0.0,2\n").states == plain.states == [0, 1]
    assert load("s,a,r,sp\n0,0,1,1.0e+00\n1,0,2,0E+00\n").fingerprint == plain.fingerprint
    with pytest.raises(fc.InputError, match=r"line 3 .* state should be a number like the others"):
        load("s,a,r,sp\n0,0,1,0\n#DIV/0!,0,1,0\n")
    for frame in (FRAME.astype("category"), FRAME.convert_dtypes(dtype_backend="pyarrow"), FRAME.set_index("state")):
        assert fc.domain(frame).fingerprint == fc.domain(FRAME).fingerprint
    pairs = pd.DataFrame({"state": [(0, 0), (0, 1)], "action": 0, "next_state": [(0, 1), (0, 0)], "reward": [1, 2]})
    pairs.to_parquet(tmp_path / "pairs.parquet")
    assert fc.domain(tmp_path / "pairs.parquet").states == [(0, 0), (0, 1)]
    np.savez(tmp_path / "bytes.npz", state=[b"a"], action=[b"go"], next_state=[b"a"], reward=[1])
    assert fc.domain(tmp_path / "bytes.npz").states == ["a"]


@pytest.mark.parametrize("row", [[0.333333] * 3, [0.333] * 3, [0.5, 0.5, -5.6e-17]])
def test_rounded_chances_are_rescaled(row):
    assert_allclose(values(fc.from_arrays([[row]] * 3, [1, 1, 1], axes="quantecon")), 2, rtol=1e-12)


@pytest.mark.parametrize("row", [[0.3] * 3, [0.999, 0, 0], [0.5, 0.499, 0]])
def test_a_missing_chance_is_refused(row):
    with pytest.raises(fc.InputError, match="sum to"):
        fc.from_arrays([[row]] * 3, [1, 1, 1], axes="quantecon")


def test_rewards_by_state_and_matlabs_order(tmp_path):
    cube = np.stack([CHAIN, CHAIN], axis=2)
    savemat(tmp_path / "chain.mat", {"P": cube, "R": np.array([[0.0], [0], [2]]), "discount": 0.9})
    for domain in (fc.from_arrays([CHAIN, CHAIN], [0, 0, 2]), fc.from_arrays(cube, [0, 0, 2]), tmp_path / "chain.mat"):
        assert_allclose(values(domain), [1, 2, 4])


def test_integer_successors():
    assert values(fc.from_arrays([[1], [-1]], [[0], [8]]))[0] == pytest.approx(4)
    with pytest.raises(fc.InputError, match="chances or next states"):
        fc.from_arrays([[0, 1], [1, 0]], [[0, 1], [2, 3]])
    with pytest.raises(fc.InputError, match="State 1, action 0 leads to 5"):
        fc.from_arrays([[1], [5]], [[0], [8]])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["forest", "sparse forest", "small", "rand", "sparse rand"])
def test_pymdptoolboxs_examples_have_its_values(name):
    np.random.seed(0)  # noqa: NPY002
    sizes = {"forest": (5,), "small": (), "rand": (6, 3)}[kind := name.split()[-1]]
    arrays = getattr(mdptoolbox.example, kind)(*sizes, **{"is_sparse": True} if " " in name else {})
    dense = [np.array([each.toarray() for each in own]) if hasattr(own[0], "toarray") else own for own in arrays]
    solver = mdptoolbox.mdp.PolicyIteration(*dense, 0.9)
    solver.run()
    assert_allclose(values(fc.from_arrays(*arrays, axes="pymdptoolbox" if kind == "small" else None), 0.9), solver.V)
    assert_allclose(fc.solve(solver).values[0], solver.V)


def test_gamma_1_and_a_horizon():
    def walk(place, action):
        return [(1, place + 1, -1, place == 2)] if action == "on" else [(1, place, -0.5)]

    steps = fc.from_function(walk, ["wait", "on"], [0])
    solution = fc.solve(steps, gamma=1)
    assert (solution.values[0, :3].tolist(), solution.policy[0, :3].tolist()) == ([-3, -2, -1], [1, 1, 1])
    assert (solution.episode_length, solution.random_value) == (pytest.approx(3), pytest.approx(-4.5))
    assert fc.solve(steps).random_return == pytest.approx(-4.5)
    assert_allclose(fc.solve(steps, horizon=100).values[0, :3], [-3, -2, -1])
    short = fc.solve(steps, horizon=3)
    assert (short.values[0, :3].tolist(), short.policy_by_step[0, :, 2].tolist()) == ([-1.5, -1.5, -1], [1, 0, 0])


def test_without_a_discount_the_policy_arrives_and_an_endless_sum_is_refused(load):
    assert fc.solve(fc.from_map("S...G"), gamma=1).episode_length == pytest.approx(4)
    for endless in ("three-rooms", load(ERRAND.replace("park,bus,home,1.0,-0.5", "park,bus,home,1.0,5"))):
        with pytest.raises(fc.InputError, match="Give a horizon"):
            fc.solve(endless, gamma=1)


def test_a_dense_world_gets_its_ceiling():
    rng = np.random.default_rng(0)
    domain = fc.from_arrays(rng.dirichlet(np.ones(700), (700, 2)), np.tile([0.0, 1.0], (700, 1)), steps=1000)
    assert fc.solve(domain, gamma=0.5, ceiling=True).ceiling == pytest.approx(1000)


def test_a_movingai_map(load):
    nook = "type octile\r\nheight 3\r\nwidth 3\r\nmap\r\n.@.\r\n.T.\r\n...\r\n"
    assert fc.solve(load(nook, "nook.map", start="0,0", goal=(0, 2))).episode_length == pytest.approx(6)
    assert load(nook, "nook.map").inferred["goal"] == "r2c2"
    with pytest.raises(fc.InputError, match="no open cell"):
        load(nook, "nook.map", start="0,1")


def test_demonstrations_may_end_on_a_state_and_give_cells_as_pairs():
    maze = fc.from_map("S.G")
    named = fc.infer(maze, [[("r0c0", "right", "r0c1"), ("r0c1", "right", "r0c2")]]).critic
    table = pd.DataFrame({"state": ["(0, 0)", "[0, 1]", "(0,2)"], "action": ["right", "right", None]})
    assert fc.infer(maze, table).critic == fc.infer(maze, [[((0, 0), "right"), ((0, 1), "right")]]).critic == named


class Pair(NamedTuple):
    stock: int
    open: bool


@dataclasses.dataclass
class Mutable:
    stock: int
    open: bool


@pytest.mark.parametrize("kind", [Pair, Mutable, dict])
def test_variables_come_from_the_form_of_a_state(kind):
    def restock(state, _):
        stock = state["stock"] if kind is dict else state.stock
        return [(1, kind(stock=min(stock + 1, 2), open=stock == 0), 1)]

    variables = fc.from_function(restock, ["go"], [kind(stock=0, open=False)]).variables
    assert {name: own.tolist() for name, own in variables.items()} == {"stock": [0, 1, 2], "open": [False, True, False]}


def test_variables_of_tables_maps_and_taxi(load):
    table = load("state,stock level,action,next_state,reward,t\na,5,go,b,1,0\na,5,stay,a,1,1\nb,7,go,a,0,2\n")
    assert (table.variables["stock_level"].tolist(), table.inferred["unused columns"]) == ([5, 7], "t")
    joined = load("x,y,action,next_x,next_y,reward\n0,a,go,1,b,1\n1,b,go,0,a,0\n")
    assert {name: own.tolist() for name, own in joined.variables.items()} == {"x": [0, 1], "y": ["a", "b"]}
    assert fc.from_map("S\nG").variables["row"].tolist() == [0, 1]
    assert list(fc.domain("boxes").variables) == ["row", "column", "fed", "lids_0", "lids_1"]
    assert fc.domain("gym:Taxi-v4").feature_label("418, drop off -> 410") == (
        "r4c0 passenger=taxi destination=yellow, drop off -> r4c0 passenger=yellow destination=yellow"
    )
