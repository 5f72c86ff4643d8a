"""`FeedEnv`, the Gymnasium environment: one simulation that pauses after each refresh."""

import warnings
from numbers import Integral
from pathlib import Path
from typing import Any

from feedsim.agents import ENTRY_POINT, ENV_ID
from feedsim.api import InputError, missing_extra, suggest
from feedsim.api.scenario import Scenario, load
from feedsim.api.simulation import Simulation, arms_of, branch
from feedsim.api.studies import Goal

try:
    import gymnasium
    from gymnasium.envs.registration import EnvSpec

    from feedsim.agents.actions import Ranges, ScoreActions, SettingActions, policy_named_in
    from feedsim.agents.observation import ItemTable, Observation, most_live_items
except ModuleNotFoundError as error:
    if not str(error.name).startswith("gymnasium"):
        raise
    raise InputError(f"feedsim.FeedEnv {missing_extra('gym')}") from None

_SEED_LIMIT = 2**62


class FeedEnv(gymnasium.Env[Observation, Any]):
    """A scenario as a Gymnasium environment.

    A step is one refresh interval, and an episode's rewards add up to the objective.
    The agent scores the live items in place of the ranker of `policy`, which by default is the
    baseline. If `settings` maps dotted keys to (low, high), the agent sets those instead.
    `max_items` is the number of rows in an observation, by default a safe bound.
    """

    def __init__(
        self,
        scenario: Scenario | str | Path,
        *,
        policy: str | None = None,
        settings: Ranges | None = None,
        max_items: int | None = None,
        render_mode: None = None,
    ) -> None:
        if render_mode is not None:
            raise InputError(f"render_mode = {render_mode!r} must be None: a feed has no picture.")
        scenario = scenario.runnable() if isinstance(scenario, Scenario) else load(scenario)
        if settings is not None and not (isinstance(settings, dict) and settings):
            raise InputError("settings must be a dict of dotted keys, each with (low, high).")
        if max_items is not None and not (isinstance(max_items, Integral) and max_items > 0):
            raise InputError(f"max_items = {max_items!r} must be a whole number above 0.")
        policy = policy or policy_named_in(settings or {}) or scenario.baseline_name
        if policy not in scenario.policies:
            hint = suggest(policy, scenario.policies)
            raise InputError(f"{policy} is no policy in {scenario.source}. {hint}")
        self.scenario, self.policy = scenario, policy

        setter = SettingActions(scenario, policy, settings) if settings else None
        variants = [scenario, *(setter.extremes if setter else ())]
        self._goal = Goal.of(scenario).checked([scenario]).checked(variants)
        variants += [scenario.on_day(day) for day in {change.day for change in scenario.changes}]
        rows = int(max_items or most_live_items(scenario, variants))
        self._table = ItemTable(scenario.layout(), rows)
        self._actions = setter or ScoreActions(rows)
        self.observation_space, self.action_space = self._table.space, self._actions.space
        arguments = {"policy": policy, "settings": settings, "max_items": max_items}
        self.spec = EnvSpec(ENV_ID, ENTRY_POINT, kwargs={"scenario": scenario, **arguments})
        self._run: Simulation | None = None
        self._total_reward = 0.0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Begin an episode in the world of `seed`, or of a seed drawn from the last one given."""
        if options:
            raise InputError("reset takes no options. Make a FeedEnv of the changed scenario.")
        super().reset(seed=seed)
        seed = int(self.np_random.integers(_SEED_LIMIT)) if seed is None else seed
        self._run, self._total_reward = None, 0.0
        arms = arms_of(self.scenario, [self.policy])
        run = branch(self.scenario, seed, arms, lambda _, run: run)[self.policy]
        self._actions.take_over(run)
        observation = self._table.observe(run.serving.preview())
        self._run = run
        return observation, {"seed": seed}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Apply an action, and run to the next refresh. The reward is the objective's gain."""
        if (run := self._run) is None:
            raise gymnasium.error.ResetNeeded("No episode is under way. Call reset() first.")
        info = self._actions.apply(run, action)
        self._run = None  # If the rest of the step fails, the episode is over.
        run.advance()
        observation, metric = self._table.observe(run.serving.preview()), self._goal.metric
        if run.finished:
            record = run.record()
            info |= {"metrics": record.summary, "daily": record.daily}
            if (value := record.summary[metric]) is None:
                warnings.warn(
                    f"{metric} has no value on seed {run.seed}, so the rewards add up to 0, which "
                    "says nothing of the agent.",
                    stacklevel=2,
                )
        else:
            self._run, value = run, run.recorder.so_far(metric, run.serving)
        total = self._goal.sign * (value or 0.0)
        reward, self._total_reward = total - self._total_reward, total
        return observation, reward, run.finished, False, info
