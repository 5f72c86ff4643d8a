"""A study's answer, and the order in which the terminal and report.html tell it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from feedsim.files import write_whole
from feedsim.report import page, terminal
from feedsim.report.blocks import Block, Code, Heading, Picture, Table, Terms, Text
from feedsim.scenario.scenario import Scenario


@dataclass(frozen=True)
class Report:
    title: str = ""
    scope: str = ""
    """What was measured, in a line."""
    answer: Sequence[Text | Table] = ()
    verdict: Sequence[str] = ()
    """Paragraphs, the most important first."""
    pictures: Callable[[], Iterable[Picture]] = tuple
    """The main one first. A function, since Matplotlib is slow to import and may not be needed."""
    animation: Callable[[], bytes] | None = None
    details: Sequence[Block] = ()
    """For the page alone."""
    scenario: Scenario | None = None

    def show(self) -> None:
        if self.title:
            terminal.say(self.title, "strong")
        if self.scope:
            terminal.say(self.scope)
        verdict = [Text(text, "" if n else "strong") for n, text in enumerate(self.verdict)]
        for number, block in enumerate([*self.answer, *verdict]):
            if number or self.title:
                terminal.say()
            terminal.show(block)

    def save(
        self,
        folder: Path,
        formats: Sequence[str] = (),
        *,
        plots: bool = True,
        animate: bool = False,
    ) -> None:
        """Write report.html, and each picture as a PNG and in these other formats."""
        images = list(self._draw(folder, formats)) if plots else []
        write_whole(folder / "report.html", self.html(images).encode())
        if animate and self.animation:
            write_whole(folder / "animation.gif", self.animation())

    def html(self, images: Sequence[page.Image] = ()) -> str:
        return page.html(self.title, self._page(images))

    def _draw(self, folder: Path, formats: Sequence[str]) -> Iterator[page.Image]:
        from feedsim.report import style

        advice = None
        for name, figure, caption, on_page in self.pictures():
            files = {kind: style.render(figure, kind) for kind in dict.fromkeys(["png", *formats])}
            for kind, content in files.items():
                write_whole(folder / f"{name}.{kind}", content)
            advice = advice or style.font_advice(figure)
            if on_page:
                yield page.Image(files["png"], caption or str(figure.get_label()), caption)
        if advice:
            terminal.say(advice, stderr=True)

    def _page(self, images: Sequence[page.Image]) -> Iterator[page.Element]:
        lesson = self.scenario.lesson if self.scenario else None
        yield Text(self.scope, "quiet")
        if lesson:
            yield Terms({"The question": lesson.question, "Predict first": lesson.predict})
        yield page.Verdict(self.verdict)
        yield from images[:1]
        yield from self.answer
        if lesson and (lesson.notice or lesson.try_next):
            yield Heading("The lesson")
            yield Text("From the scenario's file, and written for its own settings.", "quiet")
            yield Terms({"What to notice": lesson.notice, "What to try": lesson.try_next})
        if images[1:]:
            yield Heading("A closer look")
            yield from images[1:]
        yield from self.details
        if self.scenario:
            yield Heading("The scenario")
            yield Code("scenario.toml, with every default filled in", self.scenario.to_toml())
            yield from (Code(*file) for file in self.scenario.plugin_files.items())
