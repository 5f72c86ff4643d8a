from feedsim.report import terminal
from feedsim.report.blocks import Table


def test_markup_and_control_codes_stay_text(capsys):
    terminal.show(Table(["[b]x"], [["[red]a[/red] :smile:"], ["\x1b[2J"]]))
    terminal.say("[/oops] $1")
    printed = capsys.readouterr().out
    for text in "[b]x", "[red]a[/red] :smile:", r"\x1b[2J", "[/oops] $1":
        assert text in printed


def test_numbers_that_do_not_fit_go_into_a_second_table_whole(capsys):
    numbers = [f"{n:,}" for n in range(10**9, 10**9 + 9)]
    terminal.show(Table(["Name", *"abcdefghi"], [["long_" * 9, *numbers], [], ["short", *numbers]]))
    printed = capsys.readouterr().out
    assert [printed.count(number) for number in numbers] == [2] * 9
    assert printed.count("short") == printed.count("Name") > 1
    assert max(map(len, printed.splitlines())) <= 80
