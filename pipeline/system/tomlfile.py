"""Users' TOML files: parse, validate against a model, and name the file, key and near miss."""

import bisect
import contextlib
import dataclasses
import functools
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast, get_args

import pydantic

from pipeline.model.errors import InputError, suggest
from pipeline.system.files import read_text


class Strict(pydantic.BaseModel):
    """The base of every file's model: frozen, and an unknown key is a mistake."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, defer_build=True)


# A Strict model, or a dataclass that forbids unknown keys in the same way.
Model = TypeVar("Model")
# A path into a file: names of keys, and positions in lists.
Keys = tuple[str | int, ...]
# Lines in one value that look like the start of another.
_TRIES = 200
_UNKNOWN = ("extra_forbidden", "unexpected_keyword_argument")
_adapter: Callable[[type], pydantic.TypeAdapter[Any]] = functools.cache(pydantic.TypeAdapter)


def read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.", "Correct that line.") from error


def validate(model: type[Model], data: dict[str, Any], where: Callable[[str], str]) -> Model:
    """Check `data`. `where` turns a dotted key into the place that a message should name."""
    return validate_at(model, data, lambda keys: where(_dotted(keys)))


def validate_at(model: type[Model], data: dict[str, Any], where: Callable[[Keys], str]) -> Model:
    try:
        return cast(Model, _adapter(model).validate_python(data))
    except pydantic.ValidationError as failure:
        errors = failure.errors()
        # A misspelt key also shows as a missing one; the misspelling is the better message.
        error = next((e for e in errors if e["type"] in _UNKNOWN), errors[0])
        place = where(error["loc"])
        if error["type"] in _UNKNOWN:
            table: type = model
            for part in error["loc"][:-1]:
                table = _model_in(_fields(table).get(str(part))) or table
            remedy = suggest(str(error["loc"][-1]), _fields(table))
            raise InputError(f"{place}: unknown key.", remedy) from None
        cause = error["msg"].removeprefix("Value error, ")
        cause = cause[0].lower() + cause[1:] if error["type"] != "value_error" else cause
        if error["type"] not in ("value_error", "missing", "too_long", "too_short"):
            cause += f", not {error['input']!r:.200}"
        raise InputError(f"{place}: {cause}.") from None


def _dotted(keys: Keys) -> str:
    return ".".join(key for key in keys if isinstance(key, str) and key != "[key]")


def place(path: Path, keys: Keys) -> str:
    """`FILE:LINE: key`. tomllib keeps no lines, so this finds the shortest start that has it."""
    lines = read_text(path).split("\n")
    starts = [n for n, line in enumerate(lines) if re.match(r"\s*(\[|[\w.\"' -]+=)", line)]
    ends = [*starts[1:], len(lines)]

    def depth(index: int) -> int:
        """How many of the keys are there, once the statement that begins at this start is."""
        for end in ends[index : index + _TRIES]:
            with contextlib.suppress(tomllib.TOMLDecodeError):
                return _depth(tomllib.loads("\n".join(lines[:end])), keys)
        return len(keys)

    index = (
        bisect.bisect_left(range(len(starts)), depth(len(starts) - 1), key=depth) if starts else 0
    )
    where = f"{path}:{starts[index] + 1 if starts else 1}"
    return f"{where}: {_dotted(keys)}" if keys else where


def _depth(data: Any, keys: Keys) -> int:
    for count, key in enumerate(keys):
        try:
            data = data[key]
        except (LookupError, TypeError):
            return count
    return len(keys)


def in_file(path: Path) -> Callable[[str], str]:
    return lambda key: f"{path}: {key}" if key else str(path)


def load(model: type[Model], path: Path) -> Model:
    return validate(model, read(path), in_file(path))


def _fields(model: Any) -> dict[str, object]:
    """The type of each key."""
    if issubclass(model, Strict):
        return {field.alias or name: field.annotation for name, field in model.model_fields.items()}
    return {field.name: field.type for field in dataclasses.fields(model)}


def _model_in(kind: object) -> type | None:
    if isinstance(kind, type) and (issubclass(kind, Strict) or dataclasses.is_dataclass(kind)):
        return kind
    return next(filter(None, map(_model_in, get_args(kind))), None)
