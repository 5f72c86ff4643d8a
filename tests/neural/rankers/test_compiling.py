from feedsim.neural.rankers import compiling


def test_an_option_that_xla_does_not_know_is_left_out(monkeypatch):
    monkeypatch.setattr(compiling, "_OPTIONS", {"xla_no_such_option": True})
    assert compiling._known_options.__wrapped__() == {}
