"""An experiment's --set and --vary, without what must not be stored or sent."""

from collections.abc import Collection, Iterable
from typing import Any

from pipeline.formats.redaction import Redactor, is_plain, seems_unknown
from pipeline.servers.stripping import is_left_out


def for_any_server() -> Redactor:
    """For where the server cannot be asked which options it knows."""
    return Redactor(lambda name: seems_unknown(name) or is_left_out(name))


def withhold(
    tables: Iterable[dict[str, Any]],
    redactor: Redactor,
    variables: Collection[str],
    unused: Collection[str] = (),
) -> None:
    """Change the keys of an experiment or of variants in place.

    A workload's `variables` are its data, and stay. Options that are `unused` go.
    """
    for table in tables:
        for key in [key for key in ("vary", "set") if key in table]:
            table[key] = {
                name: value if name in variables else redactor.options({name: value})[name]
                for name, value in table[key].items()
                if key == "vary" or name not in unused or is_plain(value)
            }
