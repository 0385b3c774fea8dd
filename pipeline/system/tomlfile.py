"""Users' TOML files: parse, validate against a model, and name the file, key and near miss."""

import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, get_args

import pydantic

from pipeline.model.errors import InputError, suggest
from pipeline.system.files import read_text


class Strict(pydantic.BaseModel):
    """The base of every file's model: frozen, and an unknown key is a mistake."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, defer_build=True)


Model = TypeVar("Model", bound=Strict)


def read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.", "Correct that line.") from error


def validate(model: type[Model], data: dict[str, Any], where: Callable[[str], str]) -> Model:
    """Check `data`. `where` turns a dotted key into the place that a message should name."""
    try:
        return model.model_validate(data)
    except pydantic.ValidationError as failure:
        errors = failure.errors()
        # A misspelt key also shows as a missing one; the misspelling is the better message.
        error = next((e for e in errors if e["type"] == "extra_forbidden"), errors[0])
        place = where(".".join(part for part in error["loc"] if isinstance(part, str)))
        if error["type"] == "extra_forbidden":
            known = _keys_at(model, error["loc"][:-1])
            raise InputError(
                f"{place}: unknown key.", suggest(str(error["loc"][-1]), known)
            ) from None
        cause = error["msg"].removeprefix("Value error, ")
        cause = cause[0].lower() + cause[1:] if error["type"] != "value_error" else cause
        if error["type"] not in ("value_error", "missing"):
            cause += f", not {error['input']!r}"
        raise InputError(f"{place}: {cause}.") from None


def in_file(path: Path) -> Callable[[str], str]:
    return lambda key: f"{path}: {key}" if key else str(path)


def load(model: type[Model], path: Path) -> Model:
    return validate(model, read(path), in_file(path))


def _keys_at(model: type[Strict], location: tuple[int | str, ...]) -> list[str]:
    for part in location:
        fields = {field.alias or name: field for name, field in model.model_fields.items()}
        if isinstance(part, str) and part in fields:
            model = _model_in(fields[part].annotation) or model
    return [field.alias or name for name, field in model.model_fields.items()]


def _model_in(annotation: object) -> type[Strict] | None:
    if isinstance(annotation, type) and issubclass(annotation, Strict):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
