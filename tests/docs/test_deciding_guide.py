"""The commands and the code in docs/guides/deciding.md run."""

from guides import blocks


def test_its_commands_work(cli):
    small = "--set days=7 --set users.initial=100 --set items.initial=30 --set items.per_day=4"
    small += " --seeds 1 --jobs 1 --no-plots"
    for block in blocks("deciding.md", "sh"):
        line = (
            block.replace("\\\n", "").removeprefix("feedsim ").replace("--trials 12", "--trials 2")
        )
        done = cli(line, *small.split())
        assert done.status == 0, done.err


def test_its_code_runs():
    (block,) = blocks("deciding.md", "python")
    exec(block, names := {})
    assert names["results"].decision["objective"] == "regret"
