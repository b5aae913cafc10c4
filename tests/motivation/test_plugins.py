"""A user's own signal and learner, and the files that name them."""

import itertools
import json
import pickle

import cloudpickle
import numpy as np
import pytest
from click.testing import CliRunner

import fastcritic as fc
from fastcritic import agents, plugins
from fastcritic.cli import main
from fastcritic.kernels.codegen import parts
from fastcritic.plugins import Kept, Setting, signal
from tests.twins.examples import TRAITS
from tests.twins.learners import Learner
from tests.twins.lifetime import epsilon_greedy
from tests.twins.motivated import assert_equals_twin, motivated_cohort
from tests.twins.signals import Twin

PLUGIN = """
from fastcritic import QLearning
from fastcritic.plugins import *

SCALE = 1.0


def squashed(x):
    return x / (x + SCALE)


@signal(size=1.0, last=Kept("arrival"), n=tries, patience=Setting(10.0, 1e-3))
def absence(step, last, n, patience):
    away = step.number - last[0]
    last[0] = step.number
    return squashed(away / patience) / n


class Hopeful(QLearning):
    name: str = "hopeful"
    hope: float = 1.0


@learner("hopeful", appraise=greedy_value, tried=Kept("pair"))
def hope_for_the_best(lesson, table, tried, q, weights, exploration, hope):
    pair = lesson.observation * len(q) + lesson.action
    put(tried, pair, get(tried, pair) + 1.0)
    get_row(table, lesson.next, q)
    get_row(tried, lesson.next, weights)
    for action in range(len(q)):
        q[action] = q[action] + hope / sqrt(weights[action] + 1.0)
    return epsilon_greedy(q, exploration, weights)
"""


class Absence(Twin):
    def absence(self):
        before = [at for at, move in enumerate(self.moves[:-1], 1) if move.arrival == self.last.arrival]
        away = (len(self.moves) - max(before, default=0)) / self.setting("patience", 10)
        return away / (away + 1) / len(self.tries)


class Hopeful(Learner):
    def learn(self, now, step, arrival, reward, following):
        self.tried = getattr(self, "tried", np.zeros_like(self.q))
        self.tried[step.cell] += 1
        self.update(step.cell, reward, step.terminated, self.q[step.ahead].max())
        hopes = self.agent.hope / np.sqrt(self.tried[following] + 1)
        return epsilon_greedy(self.q[following] + hopes, self.agent.epsilon)


@pytest.fixture(autouse=True)
def forget():
    """Undoes what has been defined, as a new process would. It also runs after each test."""
    before = [(known, dict(known)) for known in (parts.SIGNALS, parts.LEARNERS, agents.AGENTS)]

    def undo():
        for known, entries in before:
            known.clear()
            known.update(entries)

    yield undo
    undo()


@pytest.fixture
def plugin(tmp_path):
    (path := tmp_path / "mine.py").write_text(PLUGIN)
    return path


def own_cohort():
    agent = agents.agent_from({"name": "hopeful", "hope": 0.5})
    return motivated_cohort(0, agent, ["absence(patience=3)", "count"], scale=1, **TRAITS["all"])


def test_a_users_signal_and_learner_against_twins_and_after_travelling_to_a_worker(plugin, forget):
    plugins.load(plugin)
    assert_equals_twin([own_cohort()], learners={"hopeful": Hopeful}, signal=Absence)
    critic = fc.Critic(signals={"absence": 1.0}, agent={"name": "hopeful"})
    stored, packed = critic.to_data(), cloudpickle.dumps(plugins.Defined.here())
    forget()
    pickle.loads(packed).install()
    assert fc.Critic(**stored).to_data() == stored
    assert_equals_twin([own_cohort()], learners={"hopeful": Hopeful}, signal=Absence)


def test_a_file_names_the_code_and_its_hash_and_never_loads_it(plugin, forget, tmp_path):
    plugins.load(plugin)
    fc.Critic(signals={"absence": 1.0, "count": 0.5}, agent={"name": "hopeful", "hope": 2}).save(
        path := tmp_path / "c.json"
    )
    assert list(json.loads(path.read_text())["plugins"]) == ["signal absence", "learner hopeful"]
    assert "mine" not in path.read_text()
    forget()
    with pytest.raises(fc.InputError, match="signal absence, which is not loaded: pass --plugin"):
        fc.Critic.load(path)

    plugin.write_text(PLUGIN.replace("    away =", "    # a comment\n    away  ="))
    plugins.load(plugin)
    assert fc.Critic.load(path).agent.hope == 2
    for old, new, culprit in [
        ("SCALE = 1.0", "SCALE = 2.0", "signal absence"),
        ("x / (x + SCALE)", "x * (x + SCALE)", "signal absence"),
        ("Setting(10.0", "Setting(20.0", "signal absence"),
        ("+ 1.0)\n    return eps", "+ 2.0)\n    return eps", "learner hopeful"),
    ]:
        plugin.write_text(PLUGIN.replace(old, new))
        plugins.load(plugin)
        with pytest.raises(fc.InputError, match=f"{culprit} has changed"):
            fc.Critic.load(path)


def test_code_that_is_defined_again_is_compiled_again(plugin):
    readings = []
    for scale in ("1.0", "3.0"):
        plugin.write_text(PLUGIN.replace("SCALE = 1.0", f"SCALE = {scale}"))
        plugins.load(plugin)
        readings += fc.SignalMeter("river-swim", "absence(patience=1)").read(1, 0, 0, 0.0)[0].tolist()
    assert readings == [1 / 2, 1 / 4]


def branching(step):
    return step.number if step.number > 3 else step.fitness


def overrunning(kept):
    return kept[1]


def foreign(step):
    return np.tanh(step.number)


@pytest.mark.parametrize(
    ("function", "sources", "message"),
    [
        (branching, {}, "branching failed on line .* use `where` in place of `if`"),
        (overrunning, {"kept": Kept("pair")}, "overrunning failed on line .* out of bounds"),
        (foreign, {}, "Numba cannot compile foreign: .*tanh"),
        (overrunning, {}, "needs a source for 'kept'"),
        (overrunning, {"kept": Kept("state")}, "not per 'state'"),
        (overrunning, {"kept": Kept("pair", 0)}, "can keep 1 to 4096 words"),
        (branching, {"rate": Setting(1)}, "has no parameter 'rate'"),
    ],
)
def test_mistakes_in_a_signal(function, sources, message):
    def use():
        signal(**sources)(function)
        fc.evaluate("river-swim", fc.Critic(signals={function.__name__: 1.0}), steps=10, lifetimes=1)

    with pytest.raises(fc.InputError, match=message):
        use()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("SCALE = 1.0", "SCALE = missing", "failed on line 5: NameError"),
        ("def absence", "def count", "built-in signal called 'count'"),
        ('= "hopeful"', '= "dyna-q"', "built-in learner called 'dyna-q'"),
        ('@learner("hopeful"', '@learner("other"', "has settings but no rule"),
        ("    hope: float = 1.0", "", "takes 'hope', which should be a number of its agent"),
    ],
)
def test_mistakes_in_a_plugin_on_the_command_line(plugin, old, new, message):
    plugin.write_text(PLUGIN.replace(old, new))
    result = CliRunner().invoke(main, ["evaluate", "river-swim", "--agent", "hopeful", "--plugin", str(plugin)])
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.usefixtures("in_numpy")
def test_the_command_line_sets_any_setting_of_a_learner(plugin):
    options = ["--plugin", str(plugin), "--agent", "hopeful", "--setting", "hope=3", "--steps", "5", "--lifetimes", "1"]
    result = CliRunner().invoke(main, ["evaluate", "river-swim", "--json", *options])
    assert json.loads(result.stdout)["results"][0]["agent"]["hope"] == 3


def test_sarsa_needs_only_its_own_equations():
    class Sarsa(fc.QLearning):
        name: str = "own-sarsa"

    @plugins.appraisal()
    def next_action_value(q, weights, exploration, random_bits):
        mass = plugins.epsilon_greedy(q, exploration, weights)
        chosen, value = plugins.choose(weights, mass, random_bits), q[0]
        for action in range(len(q)):
            value = plugins.where(chosen == action, q[action], value)
        return mass, value

    def half_error(old, reward, discount, value):
        return 0.5 * (reward + discount * value - old)

    @plugins.learner("own-sarsa", appraise=next_action_value, td_error=half_error)
    def keep_the_choice(mass):
        return mass

    ring = fc.from_function(lambda at, move: [(1.0, (at + move) % 5, float(at == 3))], range(4), [0])
    agent = Sarsa(alpha=0.8, gamma=0.9, epsilon=0.5)
    longer, shorter = (
        fc.evaluate(ring, agent=agent, steps=steps, lifetimes=1, q=True, trajectories=True) for steps in (61, 60)
    )
    q, steps = np.zeros((5, 4)), list(longer.trajectory("naive").itertuples())
    for step, after in itertools.pairwise(steps):
        q[step.state, step.action] += 0.4 * (
            step.fitness + 0.9 * q[after.state, after.action] - q[step.state, step.action]
        )
    assert q.any()
    np.testing.assert_allclose(shorter["naive"].q[0], q)
