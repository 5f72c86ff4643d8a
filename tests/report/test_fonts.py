import pytest

from feedsim.report import charts, fonts, style


@pytest.fixture
def no_chinese_font(monkeypatch):
    monkeypatch.setattr(fonts, "cjk_font", lambda: None)


@pytest.mark.parametrize(
    ("text", "drawn"),
    [
        ("ε-greedy\u00a0±1", "ε-greedy\u00a0±1"),
        ("go 🚀", "go [rocket]"),
        ("👩\u200d🔬", "[woman][microscope]"),
        ("❤\ufe0f 🇫🇷", "❤ [FR]"),
        ("汤\x1b", r"[U+6C64]\x1b"),
    ],
)
def test_what_no_font_has_is_spelled_out(no_chinese_font, text, drawn):
    assert fonts.drawable(text) == drawn


@pytest.mark.filterwarnings("error")  # Matplotlib warns of every box that it draws.
def test_no_part_of_a_figure_shows_a_box(no_chinese_font):
    name = "🚀 汤 क 𝖠"
    with style.styled():
        figure = style.slide(name, name, lead=name)
        axes = figure.subplots()
        axes.set(title=name, xlabel=name, ylabel=name)
        charts.name_rows(axes, [name])
        charts.name_columns(axes, [name])
        charts.write(axes, name, (0, 0))
        charts.legend(figure, {name: "red"})
    assert style.render(figure)


def test_a_font_is_advised_only_if_it_would_help(no_chinese_font, monkeypatch):
    assert "Noto Sans CJK" in fonts.advice("汤普森")
    assert fonts.advice("ε-greedy 🚀") is None
    monkeypatch.setattr(fonts, "cjk_font", lambda: "SimHei")
    assert fonts.advice("汤普森") is None
