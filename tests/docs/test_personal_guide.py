from guides import blocks, write_files


def test_the_guides_example_runs(cli):
    write_files("personal.md")
    (command,) = blocks("personal.md", "sh")
    done = cli(command.removeprefix("feedsim ") + " --seeds 2 --jobs 1 --no-plots")
    assert done.status == 0
    assert "matched_pool" in done.out and "Discoverable" in done.out
