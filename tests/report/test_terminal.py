from feedsim.report import terminal


def test_markup_and_control_codes_stay_text(capsys):
    terminal.show(terminal.Table(["[b]x"], [["[red]a[/red] :smile:"], ["\x1b[2J"]]))
    terminal.say("[/oops] $1")
    printed = capsys.readouterr().out
    for text in "[b]x", "[red]a[/red] :smile:", r"\x1b[2J", "[/oops] $1":
        assert text in printed
