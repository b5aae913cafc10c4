"""Arrays, tables, functions and lists of them: each gives the same world, or one message that names the fault."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from quantecon.markov import DiscreteDP, backward_induction
from scipy import sparse

import fastcritic as fc
from bench import large
from fastcritic.domains.critics import baselines
from fastcritic.domains.finite.solvers import best_return, discounted_values
from tests.twins.examples import random_mdp

N_STATES, N_ACTIONS = 6, 4


def dense_world(seed=0):
    rng = np.random.default_rng(seed)
    weights = rng.random((N_STATES, N_ACTIONS, N_STATES)) * (rng.random((N_STATES, N_ACTIONS, N_STATES)) < 0.4)
    weights[np.arange(N_STATES), :, np.roll(np.arange(N_STATES), 1)] += 0.1
    return weights / weights.sum(axis=2, keepdims=True), rng.normal(size=weights.shape)


P, R = dense_world()


def as_table():
    state, action, ahead = np.nonzero(P)
    columns = {"state": state, "action": action, "next_state": ahead, "probability": P[P > 0], "reward": R[P > 0]}
    return pd.DataFrame(columns).sample(frac=1, random_state=0)


def stored(path, write, **parameters):
    write(path)
    return fc.domain(path, **parameters)


WAYS = {
    "dense": lambda _: fc.from_arrays(P, R),
    "fitness by action": lambda _: fc.from_arrays(P.tolist(), (P * R).sum(axis=2)),
    "sparse": lambda _: fc.from_arrays(*(sparse.coo_array(each.reshape(-1, N_STATES)) for each in (P, R))),
    "sparse by action": lambda _: fc.from_arrays(*([*map(sparse.csc_matrix, each.swapaxes(0, 1))] for each in (P, R))),
    "frame": lambda _: fc.domain(as_table(), start=0),
    "function": lambda _: fc.from_function(
        lambda s, a: zip(P[s, a], range(N_STATES), R[s, a], strict=True), range(N_ACTIONS), [0], states=range(N_STATES)
    ),
    "npz": lambda folder: stored(folder / "w.npz", lambda path: np.savez(path, transitions=P, rewards=R)),
    "npz of columns": lambda folder: stored(folder / "w.npz", lambda path: np.savez(path, **as_table(), start=0)),
    "csv": lambda folder: stored(folder / "w.csv", lambda path: as_table().to_csv(path, index=False), start="0"),
    "parquet": lambda folder: stored(folder / "w.parquet", as_table().to_parquet, start=0),
}


@pytest.mark.parametrize("way", WAYS)
def test_every_way_in_has_the_values_that_quantecon_finds(way, tmp_path):
    expected = DiscreteDP((P * R).sum(axis=2), P, 0.95).solve("policy_iteration")
    solved = fc.solve(WAYS[way](tmp_path), gamma=0.95)
    assert_allclose(solved.values[0], expected.v, atol=1e-8)
    assert_array_equal(solved.policy[0], expected.sigma)
    assert solved.start_value == pytest.approx(expected.v[0])


def test_terminal_steps_and_time_limits_agree_with_quantecon():
    ending = np.pad(P, [(0, 1), (0, 0), (0, 1)])
    ending[:, :, -1], ending[:, :, 2], ending[-1, :, -1] = ending[:, :, 2].copy(), 0, 1
    paid = np.pad((P * R).sum(axis=2), [(0, 1), (0, 0)])
    domain = fc.from_arrays(P, R, terminal=[2], time_limit=5)
    assert fc.solve(domain, gamma=0.9).start_value == pytest.approx(DiscreteDP(paid, ending, 0.9).solve().v[0])
    with pytest.warns(UserWarning, match="beta=1"):
        values, _ = backward_induction(DiscreteDP(paid, ending, 1.0), 5)
    assert best_return(domain.environments[0], domain.steps) == pytest.approx(values[0, 0])


def chain(state, action):
    """Three steps right pay 1."""
    ahead = min(state + 1, 3) if action == "right" else 0
    return [(1.0, ahead, float(ahead == 3), ahead == 3)]


ACTIONS = ["right", "left", "wait", "look"]


def test_an_absorbing_state_that_pays_nothing_ends_the_episode_unless_told_otherwise():
    moves = np.eye(2)[[[1] * 4, [1] * 4]]
    assert fc.from_arrays(moves, [[1] * 4, [0] * 4]).environments[0].terminated.all()
    assert not fc.from_arrays(moves, [[1] * 4, [0] * 4], terminal=[]).environments[0].terminated.any()


def test_defaults_scale_with_fitness_and_size():
    small, large = fc.from_arrays(P, R), fc.from_arrays(P, 1000 * R)
    assert large.agent.tau == pytest.approx(1000 * small.agent.tau)
    assert fc.from_map("S" + "." * 498 + "G").steps > 10 * small.steps


@pytest.mark.parametrize(
    ("step", "last", "objective"),
    [(0, 1, "total"), (-1, 20, "total"), (-1, -1, "episode-return"), (1, 1, "episode-return")],
)
def test_the_default_objective_makes_finishing_count(step, last, objective):
    assert fc.from_map("S..G", step_fitness=step, symbols={"G": {"fitness": last}}).objective == objective


def test_a_function_gets_its_own_features_and_events_and_still_pickles():
    domain = fc.from_function(
        chain,
        ACTIONS,
        [0],
        features=lambda step: {"gain": step.next_state - step.state, "fitness": step.fitness},
        events={"setback": lambda step: step.next_state < step.state},
    )
    copy = pickle.loads(pickle.dumps(domain))
    assert (copy.features().names, copy.events, copy.fingerprint) == (
        ("gain", "fitness"),
        ("setback",),
        domain.fingerprint,
    )
    assert copy.features().fingerprint == domain.features().fingerprint
    assert copy.environments[0].events["setback"].sum() == 6
    assert not copy.environments[0].fitness.flags.writeable


@pytest.mark.parametrize("seed", range(5))
def test_potentials_leave_every_advantage_alone(seed):
    rng = np.random.default_rng(seed)
    domain = fc.combine([fc.domain(random_mdp(rng, terminal=0.2, jumps=0.2, time_limit=3)) for _ in range(2)])
    features = domain.features("potential")
    rewards = features.rewards(np.append(1, rng.normal(0, 10, len(features.names) - 1)))
    for mdp, kinds in zip(domain.environments, features.kinds, strict=True):
        shaped, plain = (discounted_values(mdp, domain.agent.gamma, paid).actions for paid in (rewards[kinds], None))
        shift = (shaped - plain)[mdp.reachable]
        assert_allclose(shift - shift[:, :1], 0, atol=1e-6)
        assert abs(shift).max() > 0.1


def test_environments_are_matched_by_their_names_and_weighted():
    def renamed(state, action):
        return [(1.0, "far" if action == "left" else 0, 2.0 * (state == "far"))]

    parts = fc.from_function(chain, ACTIONS, [0]), fc.from_function(renamed, ACTIONS[::-1], ["far"])
    both = fc.combine(parts, weights=[0.333, 0.667])
    assert (both.round_size, list(both.states)) == (3, [0, 1, 2, 3, "far"])
    assert fc.solve(both).start_value == pytest.approx(np.dot([1 / 3, 2 / 3], [fc.solve(p).start_value for p in parts]))
    assert both.actions[fc.solve(both).policy[1, 4]] == "left"


def test_each_part_keeps_its_own_feature_function():
    def part(size, actions):
        def features(step):
            return {"to go": size - step.next_state, f"only {size}": step.action == "right"}

        return fc.from_function(
            lambda s, a: [(1, min(s + (a == "right"), size))], actions, [size - 2], features=features
        )

    domain = pickle.loads(pickle.dumps(fc.combine([part(3, ACTIONS)], test=[part(4, ACTIONS[::-1])])))
    assert domain.features().names == ("to go", "only 3", "only 4")
    for half, size, bonus in ((domain, 3, 10), (domain.test, 4, 100)):
        paid = half.features().rewards(np.array([1, 10, 100]))[half.over_outcomes(half.features().kinds)]
        ahead = np.array(half.states)[half.outcomes.next_state]
        assert_array_equal(paid, size - ahead + bonus * (half.outcomes.action == 0))


def test_any_moderate_weights_are_met_closely():
    weights = np.random.default_rng(0).dirichlet(np.full(20, 2.0))
    assert_allclose(fc.from_function([chain] * 20, ACTIONS, [0], weights=weights).shares, weights, 0.002, 1e-4)


def test_a_generator_is_seeded_and_its_tests_are_other_environments():
    def drawn(**sizes):
        domain = fc.generate(lambda rng: fc.from_arrays(*dense_world(rng.integers(2**32))), **sizes)
        return [[mdp.fitness[0] for mdp in half.environments] for half in (domain, domain.test)]

    train, test = drawn(train=3, test=2)
    assert drawn(train=2, test=1) == [train[:2], test[:1]]
    assert len({*train, *test, *itertools.chain(*drawn(train=1, test=1, seed=1))}) == 7


def test_a_table_holds_environments_weights_tests_starts_and_events():
    rows = [(name, "a", "go", "end", pay, True, "paid" * (pay > 1), 1) for pay, name in enumerate("xyz", 1)]
    table = pd.DataFrame(
        rows, columns=["environment", "State", "action", "next state", "fitness", "done", "event", "start"]
    )
    domain = fc.domain(table.assign(weight=[3, 1, 1], test=[False, False, True]))
    assert (fc.solve(domain).start_value, fc.solve(domain.test).start_value) == pytest.approx((1.25, 3))
    assert domain.events == ("paid",)


def with_entry(array, index, value):
    changed = array.copy()
    changed[index] = value
    return changed


def endless(state, action):
    return ((0.5**count, count) for count in itertools.count(1))


TABLE = as_table().sort_index()
OUT_OF_RANGE = sparse.csr_array((np.ones(4), [0, 1, 7, 0], range(5)), shape=(4, 2))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: fc.from_arrays(with_entry(P, (2, 1), P[2, 1] / 2), R), "State 2, action 1 .* sum to 0.5,"),
        (lambda: fc.from_arrays(with_entry(P, (2, 1, 0), np.nan), R), "State 2, action 1 has the probability nan"),
        (lambda: fc.from_arrays(with_entry(P, (2, 1), 0), R), "State 2, action 1 has no outcome"),
        (lambda: fc.from_arrays(P, with_entry(R, (3, 0, 0), np.nan), states="abcdef"), "State d, action 0 pays .* nan"),
        (lambda: fc.from_arrays(OUT_OF_RANGE, np.zeros(4)), "State 1, action 0 leads to state 7"),
        (lambda: fc.from_arrays(P.swapaxes(0, 1), R), r"or that of transitions, not \(6, 4, 6\)"),
        (lambda: fc.from_arrays(P, R[:5, 0, 0]), r"fitness should have the shape \(6, 4\)"),
        (lambda: fc.from_arrays([[1], [1, 0]], R), "rectangular"),
        (lambda: fc.from_arrays(P, R, start=6), "start state 6 is not among"),
        (lambda: fc.from_arrays(P, R, terminal=[0, 0, 1, 0, 0, 1]), "array of booleans"),
        (lambda: fc.from_arrays(P, R, objective="episode-return"), "needs episodes"),
        (lambda: fc.from_arrays(np.full((2, 1, 2), 0.5), [1, 2], start=[1, 0]), "two states or two chances"),
        (lambda: fc.solve(fc.from_arrays(P, R * 1e305)), "beyond the range of a float"),
        (lambda: fc.from_arrays(P, R, objective="totl"), "Did you mean 'total'"),
        (lambda: fc.from_arrays(P, R, features=lambda step: 3).features(), "should return a name, or a mapping"),
        (lambda: fc.domain(TABLE.iloc[1:]), r"State 0, action 0 has .*\(rows? 1"),
        (lambda: fc.domain(TABLE.assign(reward=np.nan)), r"row 0 \(state 0, action 0\), fitness should be a finite"),
        (lambda: fc.domain(TABLE.assign(next_state=9)), r"State 9 has no outcome for any action \(row 0\)"),
        (lambda: fc.domain(TABLE.rename(columns={"probability": "probabilty"})), "Did you mean 'probability'"),
        (lambda: fc.domain(TABLE.drop(columns="action")), "lacks the column 'action'"),
        (lambda: fc.domain(TABLE.assign(terminated="maybe")), "terminated should be true or false, but is 'maybe'"),
        (lambda: fc.from_function(lambda s, a: [(1, s + 1)], ACTIONS, [0], max_states=99), "no end.*state 98,"),
        (lambda: fc.from_function(endless, ACTIONS, [0], max_states=2000), "no end.*state 0, action right"),
        (lambda: fc.from_function(lambda s, a: [(0.9, s)], ACTIONS, ["x"]), "State x, action right .* sum to 0.9"),
        (lambda: fc.from_function(lambda s, a: [(1, [s])], ACTIONS, [0]), "State 0, action right .* hashable"),
        (lambda: fc.from_function(lambda s, a: None, ACTIONS, [0]), "State 0, action right should give a list"),
        (lambda: fc.from_function(chain, ACTIONS, (0, 0)), r"single start in one: \[state\]"),
        (lambda: fc.from_function([chain] * 2, ACTIONS, [0], weights=[1, -1]), "weights should be 2 numbers above 0"),
        (lambda: fc.from_function([chain] * 2, ACTIONS, [0], weights=[1, 1e-9]), "do not fit a round"),
        (lambda: fc.combine([fc.from_arrays(P, R), fc.from_map("SG")]), "the same actions"),
        (lambda: fc.domain(P), "see from_arrays"),
    ],
)
def test_a_fault_is_named(build, message):
    with pytest.raises(fc.InputError, match=message):
        build()


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_loading_arrays_unpickles_nothing(tmp_path):
    np.savez(tmp_path / "trap.npz", transitions=np.array([Trap(tmp_path / "ran")]), fitness=R)
    (tmp_path / "pickle.npz").write_bytes(pickle.dumps(Trap(tmp_path / "ran")))
    for name in ("trap.npz", "pickle.npz"):
        with pytest.raises(fc.InputError, match=name):
            fc.domain(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_arrays_in_a_file_may_be_several_weighted_environments(tmp_path):
    np.savez(tmp_path / "w.npz", transitions=[P, P], fitness=[R, 5 * R], weights=[3, 1], time_limit=9)
    domain = fc.domain(tmp_path / "w.npz")
    assert domain.environments[1].time_limit == 9
    assert fc.solve(domain).start_value == pytest.approx(2 * fc.solve(fc.from_arrays(P, R)).start_value)


def test_a_table_file_as_a_spreadsheet_saves_it_is_read_and_a_fault_has_its_line(tmp_path):
    path = tmp_path / "w.csv"
    text = "\ufeff\r\nState, Action ,next_state,Reward,terminated,\r\n\r\nNA,go,end, {},TRUE,\r\n,,,,,\r\n"
    path.write_text(text.format(2), encoding="utf-8", newline="")
    assert (fc.domain(path).states, fc.solve(path).start_value) == (["end", "NA"], pytest.approx(2))
    path.write_text(text.format(2).replace(",", ";"), encoding="utf-8", newline="")
    assert fc.domain(path, separator=";").states == ["end", "NA"]
    assert fc.domain(path).states == ["end", "NA"]
    path.write_text(text.format(2).replace(",", ":"), encoding="utf-8", newline="")
    with pytest.raises(fc.InputError, match="for another, set separator"):
        fc.domain(path)
    path.write_text(text.format("two"), encoding="utf-8", newline="")
    with pytest.raises(fc.InputError, match=r"w.csv: In line 4 \(state NA, action go\), fitness .* is 'two'"):
        fc.domain(path)


def test_memory_grows_with_the_transitions_whatever_their_shape(use_lanes):
    rows = large.run(quick=True)
    assert max(row["peak_bytes_a_transition"] for row in rows) < 400
    assert min(row["fitness"] for row in rows) > 0


def walk_below(wall, **options):
    """Cells 0 to 2, of which only those below `wall` can be entered."""

    def step(cell, move):
        return [(1.0, min(max(cell + move, 0), max(cell, wall - 1)))]

    return fc.from_function(step, [-1, 1], {0: 1, 2: 0}, **options)


@pytest.mark.parametrize("part", [lambda domain: domain, lambda domain: fc.combine([domain])])
def test_a_state_that_a_change_cuts_off_keeps_its_features(part):
    before, after = (part(walk_below(wall, features=lambda step: f"at {step.state}")) for wall in (3, 2))
    world = fc.changing(before, {5: after})
    features, mdp = world.features(), world.environments[1]
    paid = features.rewards(np.array([float(name.removeprefix("at ")) for name in features.names]))
    assert paid[features.kinds[1]].tolist() == [world.states[row // 2] for row in mdp.row]


def test_a_changing_world_drops_what_rests_on_features_that_a_later_phase_lacks():
    first = walk_below(3, features=lambda step: "any").replace(
        hand_made={"own": fc.Critic({"any": 1}, features="custom")}
    )
    world = fc.changing(first, {5: walk_below(3)})
    assert world.features().names[:4] == ("fitness", "step", "stay", "end")
    assert baselines(world) == ["naive"]


def test_a_later_phases_events_count_in_states_that_a_change_cuts_off():
    def line(onward, **options):
        return fc.from_function(lambda at, _: [(1.0, onward[at], 1.0)], ["go"], {0: 1.0, 1: 0.0}, **options)

    world = fc.changing(line([1, 1]), {5: line([0, 0], events={"back": lambda step: step.state == 1})}, steps=9)
    assert fc.evaluate(world, lifetimes=1)["naive"].events["back"] == 1
