"""Renders a Jinja2 template, and remembers the file and line that each output line came from."""

import contextlib
import itertools
import re
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NoReturn

import jinja2
from jinja2 import meta, nodes
from jinja2.exceptions import SecurityError
from jinja2.ext import Extension
from jinja2.lexer import Token, TokenStream
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment

from pipeline.formats.redaction import Redactor, seems_unknown
from pipeline.model.errors import InputError, suggest
from pipeline.system import packed, paths
from pipeline.system.files import read_text

KIND = "server_templates"
SUFFIXES = (".cnf.j2", ".cnf")

# What one template may do in all. Files that each name the next twice would never end.
MAX_INCLUDES, MAX_CALLS = 200, 10_000

# Written before each newline of a template's text: the hex of FILE:LINE, in private-use brackets.
_MARK = re.compile("\ue000([0-9a-fA-F]*)\ue001")


class UnsuitableError(InputError):
    """The template called fail(): it is not meant for this server."""


class _TooMuchError(Exception):
    pass


class _Marks(Extension):
    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        for token in stream:
            if token.type == "data":
                *lines, rest = token.value.split("\n")
                marked = "".join(
                    f"{line}\ue000{f'{stream.name}:{number}'.encode(errors='replace').hex()}\ue001\n"
                    for number, line in enumerate(lines, token.lineno)
                )
                token = Token(token.lineno, token.type, marked + rest)
            yield token


def _source(name: str) -> tuple[str, str, None]:
    if not Path(name).is_absolute() or not Path(name).is_file():
        raise jinja2.TemplateNotFound(name)
    return read_text(Path(name)) + "\n", name, None


class _Environment(SandboxedEnvironment):
    """A template may come from someone else's bundle, so it cannot reach into Python."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._calls, self._loads = itertools.count(), itertools.count()

    def _load_template(self, name: str, globals: Any) -> jinja2.Template:
        if next(self._loads) > MAX_INCLUDES:
            raise _TooMuchError(f"extends, includes or imports files over {MAX_INCLUDES} times")
        return super()._load_template(name, globals)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if next(self._calls) >= MAX_CALLS:
            raise _TooMuchError(f"calls super(), macros or functions over {MAX_CALLS:,} times")
        return super().call(context, function, *args, **kwargs)

    def join_path(self, template: str, parent: str) -> str:
        return str(_find(template, Path(parent)) or template)


def _folders(parent: Path) -> list[Path]:
    search = packed.search_path(KIND, parent)
    return search if parent.parent == search[-1] else [parent.parent, *search]


def _find(name: str, parent: Path) -> Path | None:
    """Look beside the parent first. It is skipped itself, so `default` can extend `default`."""
    for folder in _folders(parent):
        for suffix in (*SUFFIXES, ""):
            path = packed.named_in(folder / parent.name, f"{name}{suffix}")
            if path.is_file() and not path.samefile(parent):
                return path
    return None


def referenced(path: Path) -> Iterator[Path]:
    """The templates that this one can extend, include or import, whichever branches it takes."""
    try:
        names = list(meta.find_referenced_templates(_Environment().parse(read_text(path))))
    except (jinja2.TemplateSyntaxError, InputError):
        return  # rendering says so, if it ever comes to this file
    for name in names:
        if name is None:  # computed, so it may be any template within reach
            for folder, suffix in itertools.product(_folders(path), SUFFIXES):
                yield from filter(Path.is_file, folder.glob(f"*{suffix}"))
        elif found := _find(name, path):
            yield found


def render(path: Path, facts: Mapping[str, object]) -> tuple[str, list[str]]:
    """The text, and FILE:LINE for each of its lines."""
    environment = _Environment(
        loader=jinja2.FunctionLoader(_source),
        extensions=[_Marks],
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
    )
    try:
        _blocks(environment, str(path))
        text = environment.get_template(str(path)).render(facts, fail=_fail)
    except UnsuitableError as error:
        raise UnsuitableError(f"{_place(error, path)}: {error.cause}") from None
    except InputError:
        raise
    except _TooMuchError as error:
        raise InputError(f"{path} {error}.", "Use each once, and none from itself.") from None
    except RecursionError:
        raise InputError(f"{path} extends or includes itself.", "Break the circle.") from None
    except jinja2.TemplateNotFound as error:
        raise InputError(
            f"{_place(error, path)}: there is no template named '{error.name}'.",
            suggest(str(error.name), names()),
        ) from None
    except SecurityError as error:
        raise InputError(
            f"{_place(error, path)}: {error}", f"A template can use: {', '.join(facts)}."
        ) from None
    except jinja2.TemplateSyntaxError as error:
        raise InputError(
            _fault(f"{error.filename or path}:{error.lineno}", str(error.message)),
            "Correct the Jinja2 tag, or wrap text that is none in {% raw %} and {% endraw %}.",
        ) from None
    except Exception as error:  # an expression in a template can raise anything
        raise InputError(
            _fault(_place(error, path), str(error)), f"A template can use: {', '.join(facts)}."
        ) from None
    origins, origin = [], str(path)
    for line in reversed(text.split("\n")):
        if mark := _MARK.search(line):
            origin = bytes.fromhex(mark[1]).decode()
        origins.append(origin)
    return _MARK.sub("", text), origins[::-1]


def _fault(place: str, reason: str) -> str:
    """Jinja2 quotes the word that it stumbles on, and a password can look like a tag."""
    file, _, number = place.rpartition(":")
    with contextlib.suppress(InputError, ValueError, IndexError):
        line = read_text(Path(file)).split("\n")[int(number) - 1].strip()
        setting = re.sub(r"\s*=\s*", "=", line, count=1)
        if line.startswith(("#", ";")) or Redactor(seems_unknown).argument(setting) != setting:
            reason = "Jinja2 cannot render this line"
    return f"{place}: {reason.rstrip('.')}."


def names() -> set[str]:
    return {name for suffix in SUFFIXES for name in paths.named(KIND, suffix)}


def _fail(message: str) -> NoReturn:
    raise UnsuitableError(message)


def _place(error: BaseException, default: Path) -> str:
    """Jinja2 puts the templates' lines into the traceback, among those of Python files."""
    frames = traceback.extract_tb(error.__traceback__)
    places = [f"{f.filename}:{f.lineno}" for f in frames if not f.filename.endswith((".py", ">"))]
    return places[-1] if places else str(default)


def _blocks(environment: _Environment, name: str) -> set[str] | None:
    """The blocks of a template and its ancestors, or None if rendering decides who they are.

    Jinja2 silently drops a child's text outside blocks, and blocks that no ancestor has.
    """
    tree = environment.parse(_source(name)[0], name, name)
    own = {block.name for block in tree.find_all(nodes.Block)}
    extends = tree.find(nodes.Extends)
    if extends is None:
        return own
    if extends not in tree.body or not isinstance(extends.template, nodes.Const):
        return None
    parent = environment.join_path(str(extends.template.value), name)
    if not Path(parent).is_absolute() or not Path(parent).is_file():
        return None
    inherited = _blocks(environment, parent)
    for node in _outside_blocks(tree):
        if isinstance(node, nodes.Block):
            if inherited is not None and node.name not in inherited:
                raise InputError(
                    f"{name}:{node.lineno}: {Path(parent).name} has no block '{node.name}'.",
                    suggest(node.name, inherited),
                )
        elif isinstance(node, nodes.TemplateData) and node.lineno >= extends.lineno:
            for number, line in enumerate(_MARK.sub("", node.data).split("\n"), node.lineno):
                if line.strip()[:1] not in ("", "#", ";"):
                    raise InputError(
                        f"{name}:{number}: this line is outside any block, so it is unused.",
                        "Put it between {% block options %} and {% endblock %}.",
                    )
    return None if inherited is None else own | inherited


def _outside_blocks(parent: nodes.Node) -> Iterator[nodes.Node]:
    for node in parent.iter_child_nodes():
        yield node
        if not isinstance(node, nodes.Block | nodes.Macro | nodes.AssignBlock):
            yield from _outside_blocks(node)
