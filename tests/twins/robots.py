"""Adaptive curiosity and homeokinesis, as plain loops. `settings` is the experiment."""

import math
from dataclasses import dataclass, field

import numpy as np


def activities(settings, chance):
    """Returns each step's activity, and the final error."""
    targets = [np.array([2.0 * chance.below(2) - 1 for _ in range(size)]) for size in (settings.easy, settings.hard, 1)]
    predictions, (samples, slow, fast), chosen = [np.zeros_like(each) for each in targets], np.zeros((3, 3)), []
    for _ in range(settings.steps):
        interest = np.where(samples < settings.warm_up, np.inf, slow - fast if settings.drive == "progress" else fast)
        chosen.append(activity := chance.greedy(interest, 1 if settings.drive == "random" else settings.epsilon))
        item = chance.below(len(targets[activity]))
        if activity == 2:
            targets[2][0] = 2.0 * chance.below(2) - 1
        miss = targets[activity][item] - predictions[activity][item]
        predictions[activity][item] += settings.rate * miss
        samples[activity] += 1
        slow[activity] += (miss**2 - slow[activity]) / min(samples[activity], settings.slow)
        fast[activity] += (miss**2 - fast[activity]) / min(samples[activity], settings.fast)
    return np.array(chosen), np.mean((np.concatenate(targets[:2]) - np.concatenate(predictions[:2])) ** 2)


def simple_robot(motors, state, chance):
    left, right, pitch = motors
    state[2] += 0.5 * (right - left)
    state[:2] = np.clip(state[:2] + 0.1 * (left + right) / 2 * np.array([math.cos(state[2]), math.sin(state[2])]), 0, 1)
    if pitch < 1 / 3:
        state[3:] = chance.uniform(), chance.uniform()
    elif pitch >= 2 / 3:
        state[3:] = state[:2]
    return np.array([np.linalg.norm(state[3:] - state[:2]) + 0.01 * chance.normal()])


def playground(motors, _state, _chance):
    first, second = (math.dist(motors[:2], toy) < 0.15 for toy in [(0.25, 0.4), (0.75, 0.6)])
    bashed = second and motors[2] > 0.5 and abs(motors[3] - 0.7) < 0.15
    return np.array([first or second, first and motors[4] > 0.5, bashed], float)


@dataclass
class Region:
    inputs: np.ndarray
    outputs: np.ndarray
    errors: list
    interest: float = 0.0
    cut: tuple = ()
    children: list = field(default_factory=list)

    def leaf(self, point):
        return self.children[int(point[self.cut[0]] > self.cut[1])].leaf(point) if self.children else self

    def error(self, point, outcome):
        guess = self.outputs[((self.inputs - point) ** 2).sum(axis=1).argmin()] if len(self.inputs) else 0
        return ((outcome - guess) ** 2).sum()

    def split(self, smallest, first_axis):
        """Least summed variance; of cuts as good, the most even, and then that on the first axis."""
        size, cuts = len(self.inputs), []
        counts = np.arange(smallest, size - smallest + 1)
        for axis in np.roll(np.arange(self.inputs.shape[1]), -first_axis):
            order = np.argsort(self.inputs[:, axis])
            keys, sums = self.inputs[order, axis], self.outputs[order].cumsum(axis=0)
            lower, upper = sums[counts - 1], sums[-1] - sums[counts - 1]
            spread = (
                (self.outputs**2).sum() - (lower**2).sum(axis=1) / counts - (upper**2).sum(axis=1) / (size - counts)
            )
            spread = np.where(keys[counts - 1] < keys[counts], spread.round(11), np.inf)
            best = np.lexsort([abs(2 * counts - size), spread])[0]
            cuts.append(
                (spread[best], abs(2 * counts[best] - size), axis, keys[counts[best] - 1 : counts[best] + 1].mean())
            )
        self.cut = min(cuts, key=lambda cut: cut[:2])[2:]
        upper = self.inputs[:, self.cut[0]] > self.cut[1]
        self.children = [
            Region(self.inputs[side], self.outputs[side], [*self.errors], self.interest) for side in (~upper, upper)
        ]


def interest(errors, settings):
    window = settings.smoothing + 1
    if settings.drive == "max-error":
        return np.mean(errors[-window:])
    if len(errors) < window + settings.order * settings.lag:
        return 0
    means = [np.mean(errors[-window - ago * settings.lag :][:window]) for ago in range(settings.order + 1)]
    progress = means[1] - means[0] if settings.order == 1 else -(means[0] - 2 * means[1] + means[2])
    return {"signed": progress, "positive": max(progress, 0), "absolute": abs(progress)}[settings.signal]


def curiosity(settings, chance):
    """Returns every example's inputs and outputs, and the test errors at each tick."""
    robot, step = settings.body, {"simple": simple_robot, "playground": playground}[settings.robot]
    root = Region(np.empty((0, robot.sensors + len(robot.motors))), np.empty((0, robot.sensors)), [])
    state, sensors, examples, tested = np.array(robot.state), np.zeros(robot.sensors), [], []
    firsts, ticks = dict(robot.primitives), set(settings.ticks.tolist())

    def candidate():
        motors, unused_until = [], -1
        for motor, (low, high) in enumerate(robot.motors):
            if motor in firsts and chance.uniform() >= 0.5:
                unused_until = firsts[motor]
            value = low + (high - low) * chance.uniform()
            motors.append(-1 if motor <= unused_until else value)
        return np.array([*sensors * (not robot.resets), *motors])

    for time in range(-settings.tests, settings.steps):
        at_random = time < 0 or settings.drive == "random" or chance.uniform() < settings.epsilon
        candidates = [candidate() for _ in range(1 if at_random else settings.candidates)]
        point = max(candidates, key=lambda point: root.leaf(point).interest)
        sensors = step(point[robot.sensors :], state, chance)
        examples.append((point, sensors))
        if time < 0:
            continue
        region = root.leaf(point)
        region.errors.append(region.error(point, sensors))
        region.interest = interest(region.errors, settings)
        region.inputs, region.outputs = np.vstack([region.inputs, point]), np.vstack([region.outputs, sensors])
        if len(region.inputs) > settings.capacity:
            region.split(settings.smallest, chance.below(len(point)))
        if time + 1 in ticks:
            tested.append([root.leaf(test[0]).error(*test) for test in examples[: settings.tests]])
    return *map(np.array, zip(*examples, strict=True)), np.array(tested)


def time_loop_error(controller, bias, model, sensors, surprise):
    slopes = 1 - np.tanh(controller @ sensors + bias) ** 2
    return ((np.linalg.pinv(model * slopes @ controller) @ surprise) ** 2).sum()


def box(motors, state):
    heading = state[2] + 0.1 * (motors[1] - motors[0])
    place = state[:2] + 0.02 * motors.mean() * np.array([math.cos(heading), math.sin(heading)])
    if place.min() < 0 or place.max() > 1:
        return np.zeros(2)
    state[:3] = *place, heading
    return motors


def noisy(sensors, noise, chance):
    return sensors + noise * np.array([chance.normal() for _ in sensors])


def homeokinesis(settings, chance):
    """Yields the controller, its bias, the model, its offset and the sensors last answered, after each step."""
    n, m, state = settings.body.sensors, len(settings.body.motors), np.array(settings.body.state)
    controller, bias, model, offset = settings.first_gain * np.eye(m, n), np.zeros(m), np.eye(n, m), np.zeros(n)
    x = noisy(np.zeros(n), settings.noise, chance)
    y = np.tanh(controller @ x + bias)
    for _ in range(settings.steps):
        moved = box(y, state) if settings.robot == "box" else settings.coupling * y[np.arange(n) % m]
        x_next = noisy(moved, settings.noise, chance)
        surprise, slopes = x_next - (model @ y + offset), 1 - y**2
        jacobian = model * slopes @ controller
        inverse = np.linalg.solve(jacobian.T @ jacobian + 1e-8 * np.eye(n), jacobian.T)
        v = inverse @ surprise
        mu = slopes * (model.T @ inverse.T @ v)
        q = 2 * mu * (controller @ v)
        rate = settings.controller_rate * (0.1 / (v @ v + 0.001) if settings.logarithmic else 1)
        controller = controller + np.clip(rate * (np.outer(mu, v) - np.outer(q * y, x)), -0.05, 0.05)
        bias = bias + np.clip(-rate * q * y, -0.05, 0.05) * settings.learns_bias
        model = model + np.clip(settings.model_rate * np.outer(surprise, y), -0.1, 0.1)
        offset = offset + np.clip(settings.model_rate * surprise, -0.1, 0.1)
        x, y = x_next, np.tanh(controller @ x_next + bias)
        yield controller, bias, model, offset, x


def behaviours(settings, frozen, chance):
    """Returns each episode's length."""
    q, lengths = np.zeros((4, 4, 8, settings.options)), []

    def situation():
        return *np.minimum(state[:2] * 4, 3).astype(int), math.floor(state[2] / (math.pi / 4)) % 8

    for _ in range(settings.episodes):
        state, steps, arrived = np.array([0.25, 0.25, 2 * math.pi * chance.uniform()]), 0, False
        while not arrived and steps < settings.episode_limit:
            origin, began = situation(), steps
            option = chance.greedy(q[origin], settings.epsilon)
            sensors = frozen.sensed[option]
            while not arrived and steps < min(began + settings.length, settings.episode_limit):
                drive = frozen.controllers[option] @ noisy(sensors, settings.noise, chance) + frozen.biases[option]
                sensors, steps = box(np.tanh(drive), state), steps + 1
                arrived = state[:2].min() > 0.75
            target = -sum(settings.gamma**k for k in range(steps - began))
            target += 0 if arrived else settings.gamma ** (steps - began) * q[situation()].max()
            q[origin][option] += settings.alpha * (target - q[origin][option])
        lengths.append(steps)
    return np.array(lengths)
