from feedsim.report import style


def test_a_font_is_named_only_when_one_is_needed_and_missing(monkeypatch):
    monkeypatch.setattr(style, "cjk_font", lambda: None)
    assert "Noto Sans CJK" in style.font_advice(style.slide("汤普森"))
    assert style.font_advice(style.slide("ε-greedy")) is None
    assert style.render(style.slide("汤普森"))  # And Matplotlib's own warnings are silent.
    monkeypatch.setattr(style, "cjk_font", lambda: "SimHei")
    assert style.font_advice(style.slide("汤普森")) is None
