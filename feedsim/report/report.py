"""A study's report, and the order of its parts in the terminal and in report.html."""

import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console

from feedsim.files import write_whole
from feedsim.report import page, terminal
from feedsim.report.blocks import Block, Code, Heading, Lead, Picture, Table, Terms, Text, remarks
from feedsim.report.describing import describe_policy, describe_world
from feedsim.report.labels import as_options
from feedsim.scenario.scenario import Scenario

if TYPE_CHECKING:
    from feedsim.report.style import Slide

Rendered = tuple[dict[str, bytes], bytes | None]
"""A figure's files by format, and its PNG for a phone."""
ShareOut = Callable[[Sequence[Callable[[], Rendered]]], Iterable[Rendered]]
"""A function that makes these calls, perhaps on several cores, and returns results in order."""

_SIMULATED = "A simulation of a recommendation feed, not a measurement of real people."
_HOW_TO_READ = {
    "Seed": "One simulated world, with its own users, items and luck. Every policy meets the same "
    "worlds, so a difference is taken world by world, and then averaged.",
    "Interval": "± or brackets give the 95% interval: where the average over endless seeds "
    "probably lies. It covers luck, but not whether the simulation is like your feed.",
    "Colours": "In a table, blue is clearly better than the baseline and orange clearly worse, "
    "allowing for the number compared. Anything else may be noise, or is neither good nor bad. In "
    "a chart a shaded band is an interval, and a thick line is the policy that the verdict is "
    "about.",
}


def _in_turn(calls: Sequence[Callable[[], Rendered]]) -> Iterator[Rendered]:
    return (call() for call in calls)


@dataclass(frozen=True)
class Report:
    """A study's results in words, tables and figures, ready to be printed or saved."""

    title: str = ""
    scope: str = ""
    """One line that says what was measured."""
    answer: Sequence[Text | Table] = ()
    """The main tables and their paragraphs."""
    verdict: Sequence[str] = ()
    """The conclusion in a few lines, with the most important first."""
    pictures: Callable[[], Iterable[Picture]] = tuple
    """A function that draws the figures, the main one first. Only it loads Matplotlib."""
    animation: Callable[[], bytes] | None = None
    details: Sequence[Block] = ()
    """Blocks that appear only in report.html."""
    scenario: Scenario | None = None
    """The scenario that was run. A report without one cannot be saved."""
    departures: str = ""
    """A sentence on how the simulated runs differ from the scenario."""
    warnings: Sequence[str] | None = None
    """Warnings about the simulated runs. None stands for those of the scenario's dataset."""
    to_apply: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The dotted keys and values behind each option that the verdict names in words."""

    def show(self) -> None:
        self._print(terminal.console())

    def text(self) -> str:
        """Return what `show` prints, without colours."""
        self._print(terminal.console(into=(text := io.StringIO())))
        return text.getvalue().rstrip()

    def brief_html(self) -> str:
        """Return what `show` prints as HTML, which takes on the style of its notebook."""
        return page.fragment(
            [Text(self.title, "strong"), Text(self.scope), *self.answer, *self._verdict()]
        )

    def _print(self, out: Console) -> None:
        heading = Text(self.title, "strong"), Text(self.scope)
        blocks: list[Text | Table] = [line for line in heading if line.text]
        for number, block in enumerate(self.answer):
            blocks += [Text(""), block] if number or self.title else [block]
        if self.verdict:
            blocks.append(Text(""))
        for block in [*blocks, *self._verdict()]:
            terminal.show(block, out)

    def _verdict(self) -> list[Text]:
        lines = [
            Text(text, "strong" if not number or isinstance(text, Lead) else "")
            for number, text in enumerate(self.verdict)
        ]
        return lines + remarks(self._warnings())

    def _warnings(self) -> list[str]:
        if self.scenario is None:
            return list(self.warnings or ())
        warnings, dataset, caveat = self.warnings, self.scenario.dataset, self.scenario.caveat
        if warnings is None:
            warnings = dataset.warnings(self.scenario) if dataset else []
        return [caveat, *warnings] if caveat else list(warnings)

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
        if plots or not (folder / "report.html").exists():  # Keep a page that has pictures.
            write_whole(folder / "report.html", self.html(images).encode())
        if animate and self.animation:
            write_whole(folder / "animation.gif", self.animation())

    def html(self, images: Sequence[page.Image] = ()) -> str:
        return page.html(self.title, self._page(images))

    def _draw(
        self, folder: Path, formats: Sequence[str], share_out: ShareOut
    ) -> Iterator[page.Image]:
        """Write every picture's files, and yield the images that belong on the page."""
        from feedsim.report import fonts
        from feedsim.report.style import with_caveat

        pictures = list(self.pictures())
        kinds = list(dict.fromkeys(["png", *formats]))
        for picture in pictures:
            with_caveat(picture.figure, self.scenario.caveat if self.scenario else "")
        # Drawing them all for a phone too would take too long. The others scroll sideways.
        calls = [
            partial(_render, picture.figure, kinds, picture.on_page and not number)
            for number, picture in enumerate(pictures)
        ]
        for (name, figure, title, on_page), (files, narrow) in zip(
            pictures, share_out(calls), strict=True
        ):
            for kind, content in files.items():
                write_whole(folder / f"{name}.{kind}", content)
            if on_page:
                # A figure that travels alone repeats the title and the verdict. The page need not.
                title = title or str(figure.get_label())
                lead = figure.lead.removesuffix(self.verdict[0] if self.verdict else "")
                caption = " ".join(filter(self._is_new, [lead.strip(), figure.notes])).strip()
                title = title if self._is_new(title) else ""
                yield page.Image(files["png"], title, caption, figure.heading_share, narrow)
        if pictures and (advice := fonts.advice(self.brief_html())):
            terminal.say(advice, stderr=True)

    def _is_new(self, text: str) -> bool:
        return text != self.title and text not in self.verdict

    def _page(self, images: Sequence[page.Image]) -> Iterator[page.Element]:
        scenario = self.scenario
        assert scenario is not None
        yield Text(_SIMULATED, "quiet")
        yield page.Verdict(self._verdict())
        options = (f"# {name}\n{as_options(keys)}" for name, keys in self.to_apply.items() if keys)
        yield Code("These settings as options, to copy", "\n".join(options))
        yield Text(self.scope, "quiet")
        # The main figure follows the first table and its notes.
        tables = [place for place, block in enumerate(self.answer) if isinstance(block, Table)]
        second = tables[1] if tables[1:] else len(self.answer)
        yield from self.answer[:second]
        yield from images[:1]
        yield from self.answer[second:]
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
        yield Code("scenario.toml, with every default filled in", scenario.text_without_paths())
        yield from (Code(*file) for file in scenario.plugin_files.items())


def _render(figure: "Slide", kinds: Sequence[str], for_phone: bool) -> Rendered:
    from feedsim.report import style

    files = {kind: style.render(figure, kind) for kind in kinds}
    return files, style.render(figure) if for_phone and style.restack(figure) else None
