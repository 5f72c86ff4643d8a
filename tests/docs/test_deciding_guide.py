"""The command in docs/guides/deciding.md runs, and so does what the guide says in words."""

from guides import blocks

import feedsim

SMALL = (
    "--set days=7 --set users.initial=100 --set items.initial=30 --set items.per_day=4 "
    "--seeds 1 --jobs 1 --no-plots"
)


def test_its_command_works(cli):
    (block,) = blocks("deciding.md", "sh")
    done = cli(block.removeprefix("feedsim ").replace("--trials 12", "--trials 2"), *SMALL.split())
    assert done.status == 0, done.err


def test_a_ranker_can_be_aimed_at_the_objective(cli):
    weights = "--set policies.personal_greedy.score_weights.watch_minutes=1"
    line = f"compare new_users no_ladder personal_greedy --maximize watch_hours {weights} {SMALL}"
    done = cli(line)
    assert done.status == 0, done.err


def test_tuning_from_python():
    scenario = feedsim.load("slot_machines", {"seeds": 4, "objective.minimize": "regret"})
    results = feedsim.tune(scenario.comparing(["epsilon_greedy", "ucb_tuned"]), trials=6)
    assert results.decision["objective"] == "regret"
    assert results.scenario.policies["ucb_tuned"].ranker.settings.c > 0
