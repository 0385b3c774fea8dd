"""An experiment's --set, --vary and `env`, without what must not be stored or sent."""

from collections.abc import Collection, Iterable
from typing import Any

from pipeline.formats.redaction import Redactor, seems_unknown
from pipeline.model.experiment import CLIENT_OPTION, REPLICA_OPTION
from pipeline.servers.stripping import is_left_out


def for_any_server() -> Redactor:
    """For where the server cannot be asked which options it knows."""

    def is_unused(written: str) -> bool:
        name = written.removeprefix(REPLICA_OPTION)
        return seems_unknown(name) or is_left_out(name)

    return Redactor(is_unused)


def withhold(
    tables: Iterable[dict[str, Any]], redactor: Redactor, variables: Collection[str]
) -> None:
    """Change the keys of an experiment or of variants in place. What is the client's stays."""
    for table in tables:
        for key in [key for key in ("vary", "set", "env") if key in table]:
            names = (k for k in table[key] if not (k in variables or k.startswith(CLIENT_OPTION)))
            own = {name: table[key][name] for name in names}
            table[key] = table[key] | redactor.options(own)
