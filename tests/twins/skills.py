"""Subgoals, salient events and self-chosen goals, as plain loops. `settings` is the experiment."""

import numpy as np


def ends_episode(mdp, outcome):
    return bool(mdp.terminated[outcome] or mdp.next_state[outcome] < 0)


def replay(mdp, episodes, inside, subgoal, gamma):
    """Sweep the stored steps until their mean targets stop changing."""
    state, action, outcome = np.array([step for episode in episodes for step in episode]).T
    after, never = mdp.next_state[outcome], -1 / (1 - gamma)
    ended = mdp.terminated[outcome] | (after < 0)
    row, size = state * mdp.n_actions + action, mdp.n_states * mdp.n_actions
    tries, q = np.bincount(row, minlength=size), np.full((mdp.n_states, mdp.n_actions), never)
    while True:
        target = np.where(inside[after], -1 + gamma * q.max(axis=1)[after], np.where(after == subgoal, 0, never))
        total = np.bincount(row, np.where(ended, never, target), size)
        new = np.where(tries > 0, total / np.maximum(tries, 1), never).reshape(q.shape)
        if abs(new - q).max() < 1e-12:
            return new
        q = new


def smdp_episode(mdp, q, options, settings, chance):
    """`options` holds (initiation set, values). Returns (state, action, outcome) for each step."""
    n_actions, steps = mdp.n_actions, []
    limit = min(settings.episode_limit, mdp.time_limit or np.inf)

    def choices(state):
        return [*range(n_actions), *(n_actions + k for k, (inside, _) in enumerate(options) if inside[state])]

    state = chance.start(mdp)
    while True:
        origin, rewards = state, []
        choice = choices(state)[chance.greedy(q[state, choices(state)], settings.epsilon)]
        while True:
            action = choice if choice < n_actions else chance.greedy(options[choice - n_actions][1][state], 0)
            outcome = chance.outcome(mdp, state, action)
            steps.append((state, action, outcome))
            rewards.append(mdp.fitness[outcome])
            ended, after = ends_episode(mdp, outcome), mdp.next_state[outcome]
            ahead = 0 if ended else q[after, choices(after)].max()
            q[state, action] += settings.alpha * (rewards[-1] + settings.gamma * ahead - q[state, action])
            state = after
            done = choice < n_actions or ended or not options[choice - n_actions][0][state]
            done = done or len(rewards) == settings.longest
            if done and choice >= n_actions:
                earned = sum(settings.gamma**k * reward for k, reward in enumerate(rewards))
                target = earned + settings.gamma ** len(rewards) * ahead
                q[origin, choice] += settings.alpha * (target - q[origin, choice])
            if ended or len(steps) == limit:
                return steps
            if done:
                break


def subgoals(settings, chance):
    """With at most one option. Returns each episode's length, the subgoals, the options and the log density."""
    domain, mdp = settings.world, settings.world.environments[0]
    cells = np.array(domain.grid.cell_of_state)
    near = np.minimum(np.exp(-((cells[:, None] - cells) ** 2).sum(axis=2)), 1 - 1e-9)
    density, record, lateness = np.zeros((3, mdp.n_states))
    q, episodes, found, options = np.zeros((mdp.n_states, mdp.n_actions + 1)), [], [], []
    for _ in range(settings.episodes):
        episodes.append(smdp_episode(mdp, q, options, settings, chance))
        if len(found) == settings.options:
            continue
        bag, first_visits = np.unique([state for state, _, _ in episodes[-1]], return_index=True)
        lateness[bag] += first_visits / len(episodes[-1])
        miss, last = (1 - near[bag]).prod(axis=0), episodes[-1][-1][2]
        density += np.log(np.maximum(1 - miss if ends_episode(mdp, last) and mdp.fitness[last] > 0 else miss, 1e-12))
        peak = settings.eligible & (density >= density[settings.eligible].max() - 1e-6)
        record = settings.decay * (record + peak)
        if (lasting := peak & (record > settings.threshold)).any():
            found.append(subgoal := int(np.argmax(np.where(lasting, lateness, -1))))
            inside = np.zeros(mdp.n_states, bool)
            for episode in episodes:
                states = [state for state, _, _ in episode]
                visits = [time for time, state in enumerate(states) if state == subgoal]
                for time in visits if settings.return_visits else visits[:1]:
                    inside[states[max(time - settings.lookback, 0) : time]] = True
            inside[subgoal] = False
            options.append((inside, replay(mdp, episodes, inside, subgoal, settings.gamma)))
    q[:] = 0
    moved = (settings.later_environments or [mdp])[0]
    episodes += [smdp_episode(moved, q, options, settings, chance) for _ in range(settings.episodes)]
    return np.array([len(episode) for episode in episodes]), found, options, density


def playroom(settings, chance):
    """Returns the fitness, each event's surprises, and every table's best values, the behaviour's last."""
    [mdp], names, gamma = settings.world.environments, settings.world.events, settings.gamma
    n_actions, n_events = mdp.n_actions, len(names)
    happens = np.array([mdp.events[name] for name in names]).T
    q = np.zeros((n_events + 1, mdp.n_states, n_actions + n_events))
    can = np.zeros((mdp.n_states, n_actions + n_events), bool)
    can[:, :n_actions] = True
    earns = np.zeros((n_events, mdp.n_states))
    leads = [{} for _ in names]  # for each option, from an ending to its discounted chance in each state
    values = [dict.fromkeys([*range(mdp.n_states), None], 0.0) for _ in q]  # as of each state's last update
    surprises, fitness, running, state = [[] for _ in names], 0, [], None

    def choices(owner, state, busy=()):
        return [c for c in np.flatnonzero(can[state]) if c < n_actions or c - n_actions not in (owner, *busy)]

    def best(owner, state):
        return q[owner, state, choices(owner, state)].max()

    for step in range(settings.steps):
        if state is None:
            state, running = chance.start(mdp), []
        while True:
            owner = running[-1][0] if running else -1
            offered = choices(owner, state, [option for option, _ in running])
            action = offered[chance.greedy(q[owner, state, offered], 0 if running else settings.epsilon)]
            if action < n_actions:
                break
            running.append((action - n_actions, step))
        outcome = chance.outcome(mdp, state, action)
        after, fired = None if ends_episode(mdp, outcome) else int(mdp.next_state[outcome]), happens[outcome]
        fitness, reward = fitness + mdp.fitness[outcome], mdp.fitness[outcome] - settings.step_cost
        ending, intrinsic = (after, tuple(fired)), 0

        for option in range(n_events):
            if fired[option]:
                foreseen = leads[option].setdefault(ending, np.zeros(mdp.n_states))[state]
                surprises[option].append(1 - foreseen / (gamma if settings.undiscounted else 1))
                intrinsic += settings.tau * surprises[option][-1]
            if settings.options and (fired[option] or (after is not None and can[after, n_actions + option])):
                can[state, n_actions + option] = True
            if can[state, n_actions + option] and q[option, state, action] == q[option, state, :n_actions].max():
                goes_on = not fired[option] and after is not None
                for other, chances in leads[option].items():
                    target = gamma * (chances[after] if goes_on else fired[option] and other == ending)
                    chances[state] += settings.model_rate * (target - chances[state])
                target = reward + (gamma * earns[option, after] if goes_on else 0)
                earns[option, state] += settings.model_rate * (target - earns[option, state])

        startable = [option for option in range(n_events) if can[state, n_actions + option]]
        for owner in [-1, *startable]:

            def worth(ending, owner=owner):
                return settings.terminal_value if owner >= 0 and ending[1][owner] else values[owner][ending[0]]

            targets = {action: reward + intrinsic * (owner < 0) + gamma * worth(ending)}
            for option in set(startable) - {owner}:
                ahead = sum(chances[state] * worth(other) for other, chances in leads[option].items())
                targets[n_actions + option] = earns[option, state] + ahead
            for choice, target in targets.items():
                q[owner, state, choice] += settings.alpha * (target - q[owner, state, choice])
            values[owner][state] = best(owner, state)

        state = after
        for level, (option, began) in enumerate(running if state is not None else []):
            if fired[option] or not can[state, n_actions + option] or step + 1 - began == settings.longest:
                running = running[:level]
                break
    return fitness, surprises, np.array([[table[state] for state in range(mdp.n_states)] for table in values])


def competence(settings, chance):
    """Returns each attempt's goal and miss, and each goal's values."""
    [mdp], cells = settings.world.environments, np.array(settings.world.grid.cell_of_state)
    distance = abs(np.array(list(settings.goal_cells.values()))[:, None] - cells).sum(axis=2)
    q, misses, attempts = np.zeros((*distance.shape, mdp.n_actions)), [[] for _ in distance], []

    def interest(recent):
        if not recent:
            return np.inf
        if settings.drive == "progress":
            half = len(recent) // 2
            return max(np.mean(recent[-2 * half : -half]) - np.mean(recent[-half:]), 0) if half else 0
        return np.mean(recent) if settings.drive == "incompetence" else 1 / (np.mean(recent) + 1e-6)

    for _ in range(settings.attempts):
        interests = np.array([interest(each[-settings.window :]) for each in misses], float)
        if chance.uniform() < settings.random_share or settings.drive == "random" or not interests.any():
            goal = chance.greedy(interests, 1)
        else:
            goal = chance.greedy(interests, 0) if np.isinf(interests).any() else chance.weighted(interests)
        state = chance.start(mdp)
        for _ in range(settings.timeout):
            if distance[goal, state] == 0:
                break
            action = chance.greedy(q[goal, state], settings.epsilon)
            outcome = chance.outcome(mdp, state, action)
            after, ended = mdp.next_state[outcome], ends_episode(mdp, outcome)
            ahead = q[:, after].max(axis=1) * (distance[:, after] > 0) * (not ended)
            target = distance[:, state] - distance[:, after] + settings.gamma * ahead
            q[:, state, action] += settings.alpha * (target - q[:, state, action])
            state = after
            if ended:
                break
        misses[goal].append(distance[goal, state])
        attempts.append((goal, distance[goal, state]))
    return np.array(attempts), q
