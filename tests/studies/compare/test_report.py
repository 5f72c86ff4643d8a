from feedsim.report.page import Image


def test_the_report_holds_the_lesson_and_users_text_stays_text(invented):
    tag = "<script>alert(1)</script>"
    lesson = {key: f"{key} {tag}" for key in ("question", "predict", "notice", "try_next")}
    results = invented({tag: [[1]], "=汤普森": [[2]]}, values={"title": tag, "lesson": lesson})
    html = results.report().html([Image(b"png", f'">{tag}', tag)])
    assert "<script" not in html
    assert "://" not in html
    assert "=汤普森 has 100% more clicks" in html
    assert "Clicks ÷ impressions" in html
    for key in lesson:
        assert f"<dd>{key} &lt;script&gt;" in html
