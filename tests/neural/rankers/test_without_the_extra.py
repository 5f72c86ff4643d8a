"""Without JAX everything else works, and asking for a network names the install command."""

import pytest
from command_line import NEURAL_EXTRA, FeedsimProcess


@pytest.mark.parametrize("arguments", [("run", "two_towers"), ("poso",)])
def test_asking_for_a_network_names_the_install_command(arguments, tmp_path):
    finished = FeedsimProcess(*arguments, without=NEURAL_EXTRA).finish()
    assert finished.status == 2
    assert 'pip install ".[neural]"' in finished.err
    assert "Traceback" not in finished.err
    assert not list(tmp_path.iterdir())


def test_the_kinds_and_scenarios_can_still_be_listed():
    finished = FeedsimProcess("list", without=NEURAL_EXTRA).finish()
    assert finished.status == 0
    assert "two_tower" in finished.out
