"""A Gymnasium environment of one's own: a ferry must cross a current, and come slowly alongside its berth."""

import gymnasium
import numpy as np


class Ferry(gymnasium.Env):
    metadata = {  # noqa: RUF012
        "render_modes": [],
        "variables": ["x", "y", "x_speed", "y_speed"],  # what rules call the observation's parts
        "actions": ["west", "east", "south", "north"],
    }

    def __init__(self, current=0.002):
        self.current = current
        self.observation_space = gymnasium.spaces.Box(-1, 1, (4,), np.float64)
        self.action_space = gymnasium.spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = (self.np_random.uniform(-0.8, 0.8), -0.8, 0.0, 0.0)
        return np.array(self.state), {}

    def step(self, action):
        x, y, x_speed, y_speed = self.state
        x_speed = 0.95 * x_speed + (-0.02, 0.02, 0, 0)[action] + self.current
        y_speed = 0.95 * y_speed + (0, 0, -0.02, 0.02)[action]
        x, y = min(max(x + 0.2 * x_speed, -1), 1), min(max(y + 0.2 * y_speed, -1), 1)
        self.state = (x, y, x_speed, y_speed)
        has_berthed = max(abs(x), abs(y), abs(x_speed), abs(y_speed)) < 0.1  # the berth is at (0, 0)
        return np.array(self.state), -1.0, has_berthed, False, {}


gymnasium.register("Ferry-v0", Ferry, max_episode_steps=200)
