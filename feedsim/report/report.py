"""A study's answer, and the order in which the terminal and report.html tell it."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console

from feedsim.files import write_whole
from feedsim.report import page, terminal
from feedsim.report.blocks import Block, Code, Heading, Picture, Table, Terms, Text, remarks
from feedsim.report.describing import describe_policy, describe_world
from feedsim.scenario.origin import by_name
from feedsim.scenario.scenario import Scenario

if TYPE_CHECKING:
    from feedsim.report.style import Slide

Rendered = tuple[dict[str, bytes], bytes | None, str | None]
"""A figure's files by format, its PNG for a phone, and any advice about fonts."""
ShareOut = Callable[[Sequence[Callable[[], Rendered]]], Iterable[Rendered]]
"""Makes the calls, perhaps on several cores, and gives their results in order."""

_SIMULATED = "A simulation of a recommendation feed, not a measurement of real people."
_HOW_TO_READ = {
    "Seed": "One simulated world, with its own users, items and luck. Every policy meets the same "
    "worlds, so a difference is taken world by world, and then averaged.",
    "Interval": "± or brackets give the 95% interval: where the average over endless seeds "
    "probably lies. It covers luck, but not whether the simulation is like your feed.",
    "Colours": "In a table, blue is clearly better than the baseline and orange clearly worse, "
    "allowing for the number compared. Anything else may be noise, or is neither good nor bad. In "
    "a chart each policy has a colour of its own, and a shaded band is its interval.",
}


def _in_turn(calls: Sequence[Callable[[], Rendered]]) -> Iterator[Rendered]:
    return (call() for call in calls)


@dataclass(frozen=True)
class Report:
    title: str = ""
    scope: str = ""
    """What was measured, in a line."""
    answer: Sequence[Text | Table] = ()
    verdict: Sequence[str] = ()
    """A few lines, the most important first."""
    pictures: Callable[[], Iterable[Picture]] = tuple
    """The main one first. A function, since Matplotlib is slow to import and may not be needed."""
    animation: Callable[[], bytes] | None = None
    details: Sequence[Block] = ()
    """For the page alone."""
    scenario: Scenario | None = None
    """Needed for the page."""
    departures: str = ""
    """How what was simulated differs from the scenario."""
    warnings: Sequence[str] | None = None
    """About what was simulated. None is those about the scenario's dataset."""

    def show(self) -> None:
        self._print(terminal.console())

    def text(self) -> str:
        """What `show` prints, without colours."""
        self._print(terminal.console(into=(text := io.StringIO())))
        return text.getvalue().rstrip()

    def brief_html(self) -> str:
        """The same for a notebook, whose own style it takes."""
        return page.fragment(
            [Text(self.title, "strong"), Text(self.scope), *self.answer, *self._verdict()]
        )

    def _print(self, out: Console) -> None:
        blocks: list[Text | Table] = [Text(self.title, "strong")] * bool(self.title)
        blocks += [Text(self.scope)] * bool(self.scope)
        for number, block in enumerate(self.answer):
            blocks += [*[Text("")] * bool(number or self.title), block]
        for block in [*blocks, *[Text("")] * bool(self.verdict), *self._verdict()]:
            terminal.show(block, out)

    def _verdict(self) -> list[Text]:
        lines = [Text(text, "" if n else "strong") for n, text in enumerate(self.verdict)]
        return lines + remarks(self._warnings())

    def _warnings(self) -> list[str]:
        if self.scenario is None:
            return []
        own, dataset = self.warnings, self.scenario.dataset
        if own is None:
            own = dataset.warnings(self.scenario) if dataset else []
        return [*[self.scenario.caveat] * bool(self.scenario.caveat), *own]

    def save(
        self,
        folder: Path,
        formats: Sequence[str] = (),
        *,
        plots: bool = True,
        animate: bool = False,
        share_out: ShareOut = _in_turn,
    ) -> None:
        """Write report.html, and each picture as a PNG and in these other formats."""
        images = list(self._draw(folder, formats, share_out)) if plots else []
        if plots or not (folder / "report.html").exists():  # It may have its pictures already.
            write_whole(folder / "report.html", self.html(images).encode())
        if animate and self.animation:
            write_whole(folder / "animation.gif", self.animation())

    def html(self, images: Sequence[page.Image] = ()) -> str:
        return page.html(self.title, self._page(images))

    def _draw(
        self, folder: Path, formats: Sequence[str], share_out: ShareOut
    ) -> Iterator[page.Image]:
        from feedsim.report.style import with_caveat

        pictures = list(self.pictures())
        kinds, advice = list(dict.fromkeys(["png", *formats])), None
        for picture in pictures:
            with_caveat(picture.figure, self.scenario.caveat if self.scenario else "")
        # Drawing them all for a phone too would take too long. The others scroll sideways.
        calls = [
            partial(_render, each.figure, kinds, each.on_page and not number)
            for number, each in enumerate(pictures)
        ]
        for (name, figure, title, on_page), (files, narrow, lacking) in zip(
            pictures, share_out(calls), strict=True
        ):
            for kind, content in files.items():
                write_whole(folder / f"{name}.{kind}", content)
            advice = advice or lacking
            if on_page:
                title = title or str(figure.get_label())
                yield page.Image(
                    files["png"], title, figure.explanation, figure.heading_share, narrow
                )
        if advice:
            terminal.say(advice, stderr=True)

    def _page(self, images: Sequence[page.Image]) -> Iterator[page.Element]:
        scenario = self.scenario
        assert scenario is not None
        yield Text(f"{_SIMULATED} {self.scope}".strip(), "quiet")
        yield page.Verdict(self._verdict())
        yield from self.answer
        yield from images[:1]
        yield Heading("What was simulated")
        yield Text(describe_world(scenario))
        yield Text(self.departures)
        yield Terms({name: describe_policy(scenario, name) for name in scenario.policies})
        yield Heading("How to read this")
        yield Terms(_HOW_TO_READ)
        if images[1:]:
            yield Heading("A closer look")
            yield from images[1:]
        yield from self.details
        if lesson := scenario.lesson:
            yield Heading("For a class")
            yield Text("From the scenario's file, and written for its own settings.", "quiet")
            yield Terms({"The question": lesson.question, "Predict first": lesson.predict})
            yield Terms({"What to notice": lesson.notice, "What to try": lesson.try_next})
        yield Heading("The scenario")
        yield Code("scenario.toml, with every default filled in", scenario.to_toml(by_name))
        yield from (Code(*file) for file in scenario.plugin_files.items())


def _render(figure: "Slide", kinds: Sequence[str], for_phone: bool) -> Rendered:
    from feedsim.report import style
    from feedsim.report.style import restack

    files, advice = {kind: style.render(figure, kind) for kind in kinds}, style.font_advice(figure)
    return files, style.render(figure) if for_phone and restack(figure) else None, advice
