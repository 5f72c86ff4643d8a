"""Finding and reading scenario files, and writing a new one for a user to edit."""

import tomllib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import tomli_w

from feedsim.errors import InputError, suggest
from feedsim.files import encoding_of
from feedsim.plugins.code import PluginCode, UntrustedPlugins, plugin_path, texts_in
from feedsim.registry import KINDS
from feedsim.scenario.keys import as_data, with_values
from feedsim.scenario.origin import Origin
from feedsim.scenario.scenario import Scenario, build

MOST_FILE_BYTES = 2_000_000
_WITH_PLUGINS = "policies", "warm_up", "mechanisms", "metrics"
_PACKAGE = Path(__file__).parent.parent
# A wheel holds the scenarios inside the package; a checkout, beside it.
BUNDLED = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent / "scenarios"


TEMPLATE = Path(__file__).with_name("template.toml")


def load(
    scenario: str | Path, values: Mapping[str, Any] | None = None, *, kinds: Iterable[str] = ()
) -> Scenario:
    """Read a file or a bundled scenario, with `values` set over its own by dotted key.

    Each of `kinds` that is a built-in ranker is first added as a policy, unless the file has it.
    """
    path = locate(scenario)
    data = read_tables(path)
    for kind in kinds:
        if kind in KINDS["ranker"] and isinstance(data.setdefault("policies", {}), dict):
            data["policies"].setdefault(kind, {"kind": kind})
    # A user's files are not beside a bundled scenario, so its paths start from the working folder.
    folder = path.parent.resolve()
    code = PluginCode(Path.cwd() if folder == BUNDLED.resolve() else folder)
    data = with_values(data, as_data(values or {}, code.kind_for))
    source = f"{scenario} (with the values set over it)" if values else str(scenario)
    return build(Origin(data, source, path.stem, code))


def from_tables(data: dict[str, Any], name: str = "scenario") -> Scenario:
    """Build a scenario from dictionaries shaped like the file's tables."""
    code = PluginCode(Path.cwd())
    return build(Origin(as_data(data, code.kind_for), name=name, code=code))


def as_saved(path: Path, data: dict[str, Any], text_of: Callable[[str], str | None]) -> Scenario:
    """Build the scenario of saved results, for reading only.

    `text_of` returns the text of a plug-in file in the results, or None.
    """
    folder = path.parent.resolve()
    paths = filter(None, map(plugin_path, texts_in([data.get(key) for key in _WITH_PLUGINS])))
    sources = {name: text for name in paths if (text := text_of(name)) is not None}
    untrusted = UntrustedPlugins(folder, frozenset(texts_in(data)))
    code = PluginCode(folder, sources, untrusted, only_to_read=True)
    return build(Origin(data, str(path), path.stem, code))


def bundled() -> dict[str, Path]:
    """Return the paths of the scenarios that come with feedsim, by name."""
    return {path.stem: path for path in sorted(BUNDLED.glob("*.toml"))}


def locate(scenario: str | Path) -> Path:
    """Return a scenario's file, given its path, a results folder or a bundled scenario's name."""
    path, known = Path(scenario), bundled()
    if path.is_file():
        return path
    if (path / "scenario.toml").is_file() and str(scenario) not in known:
        return path / "scenario.toml"
    if str(scenario) in known or (
        path.parent == Path("scenarios") and path.name == f"{path.stem}.toml" and path.stem in known
    ):
        return known[path.stem]
    raise InputError(f"{scenario} is no file, and no bundled scenario. {suggest(path.stem, known)}")


def read_tables(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MOST_FILE_BYTES:
            raise InputError(f"{path} is over {MOST_FILE_BYTES:,} bytes, too big for a scenario.")
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    # Among English settings, the library takes a few words of Chinese for cp1252.
    if (encoding := encoding_of(raw, prefer=("utf_8", "gb18030"))) is None:
        raise InputError(f"{path} is not text. Save it as UTF-8.")
    try:
        return tomllib.loads(raw.decode(encoding).removeprefix("\ufeff"))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Text goes in straight double quotes, as does a "
            'name with spaces or non-English letters: [policies."my name"].'
        ) from None


def write_new(name: str, like: str | None = None) -> Path:
    """Write NAME.toml, from the template or a bundled scenario, and never over another file."""
    if not Path(name).stem.strip(". ") or name.endswith(("/", "\\")) or not name.isprintable():
        raise InputError(f"{name!r} is not a file name. Try: feedsim new my_feed")
    path = Path(name if name.lower().endswith(".toml") else f"{name}.toml")
    if like is None:
        title = tomli_w.dumps({"title": path.stem})
        text = TEMPLATE.read_text(encoding="utf-8").replace('title = "My scenario"\n', title)
    elif like in (known := bundled()):
        text = known[like].read_text(encoding="utf-8")
    else:
        raise InputError(f"--like {like} is no bundled scenario. {suggest(like, known)}")

    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        raise InputError(f"{path} already exists. Choose another name.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be made: {error.strerror}. Choose another path.") from None
    try:
        path.write_text(text, encoding="utf-8")
    except BaseException:
        path.unlink()
        raise
    return path
