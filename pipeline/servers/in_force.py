"""A template that is written from the options that took effect, for a run to keep."""

import re
from collections.abc import Sequence

from pipeline.formats import option_file
from pipeline.formats.redaction import Redactor
from pipeline.servers.config import OWN_GROUP, Config
from pipeline.servers.dialect import Dialect


def template(uses: Sequence[tuple[Dialect, Config]], redactor: Redactor) -> str:
    """`uses` are the servers that were started from one template. Any other gets the options of
    the first of its flavour, or else of the very first."""
    texts = {
        dialect: _groups([config for each, config in uses if each == dialect], redactor)
        for dialect, _ in uses
    }
    first = texts[uses[0][0]]
    if set(texts.values()) == {first}:
        return first
    branches = {
        f'flavour == "{dialect.flavour}" and version == {dialect.version}': text
        for dialect, text in texts.items()
    }
    for dialect, text in texts.items():
        branches.setdefault(f'flavour == "{dialect.flavour}"', text)
    tests = "{% el".join(f"if {test} %}}\n{text}" for test, text in branches.items())
    return f"{{% {tests}{{% else %}}\n{first}{{% endif %}}\n"


def _groups(configs: Sequence[Config], redactor: Redactor) -> str:
    """Of two builds of one version, only one may know an option."""
    unknown = set.intersection(*({option.name for option in c.unknown} for c in configs))
    text = option_file.write(
        "mysqld",
        (
            (option.spelling, option.value and redactor.value(option.spelling, option.value))
            for option in configs[0].from_template
            if option.name not in unknown
        ),
    )
    if statements := configs[0].template_sql:
        sql = (("init_sql", redactor.value("init_sql", each)) for each in statements)
        text += option_file.write(OWN_GROUP, sql)
    return re.sub(r"\{(?=[{%#])", '{{ "{" }}', text)
