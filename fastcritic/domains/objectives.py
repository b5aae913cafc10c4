"""The ways to score a lifetime."""

TOTAL, EPISODE_RETURN, POLICY_VALUE, AUTO = "total", "episode-return", "policy-value", "auto"
MEANINGS = {
    TOTAL: "fitness summed over the lifetime",
    EPISODE_RETURN: "mean fitness of an episode",
    POLICY_VALUE: "exact discounted value of the final greedy policy",
}
SCORE_NAMES = {TOTAL: "fitness", EPISODE_RETURN: "episode return", POLICY_VALUE: "policy value"}
