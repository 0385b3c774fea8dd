"""A super-smack file's tables, dictionaries, queries and barrels, as the parts of a scenario."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pipeline.formats import gen_data
from pipeline.formats.readings import FormatError
from pipeline.formats.smack_file import Section, SmackFile, Text
from pipeline.model import values
from pipeline.suites.scenario import model, schema
from pipeline.suites.scenario.model import Generator, Load, Query, Rows, Slot
from pipeline.suites.scenario.workload import data_file

# Where super-smack itself looks for data files.
_DATA_FOLDER = Path("/var/smack-data")


@contextlib.contextmanager
def _at(text: Text) -> Iterator[None]:
    try:
        yield
    except FormatError:
        raise
    except ValueError as error:
        raise FormatError(text.line, str(error)) from None


def number(text: Text, least: int, most: int = schema.LARGEST) -> int:
    with _at(text):
        return values.whole(least, most)(text.value.strip())


class Sections:
    def __init__(self, file: SmackFile, path: Path, notes: list[str]) -> None:
        self._file, self._path, self._notes = file, path, notes
        # By name: the data files and dictionaries that have been asked for so far.
        self.data: dict[str, Rows] = {}
        self.generators: dict[str, Generator] = {}

    def tables(self) -> list[str | Load]:
        made: list[str | Load] = []
        for table in self._file.sections["table"].values():
            create, settings = table.setting("create"), table.settings
            made.append(re.sub(r"(?i)(\)\s*)type(?=\s*=\s*\w+[^)]*$)", r"\1ENGINE", create.value))
            if made[-1] != create.value:
                place = f"{self._path.name}:{create.line}"
                self._notes.append(f"{place}: TYPE= is sent as ENGINE=, its name today.")
            if {"data_file", "gen_data_file"} & settings.keys():
                name = settings.get("data_file", Text(table.name, table.line))
                made.append(Load(table.name, self._rows(name, settings.get("gen_data_file"))))
        return made

    def _rows(self, name: Text, command: Text | None = None) -> Rows:
        rows = self.data.get(name.value) or data_file(name.value, [self._path.parent, _DATA_FOLDER])
        if not rows:
            if not command:
                cause = f"there is no file {name.value}"
                raise FormatError(name.line, cause, f"Put it beside {self._path.name}.")
            rows = _generated(command, name.value)
        return self.data.setdefault(name.value, rows)

    def _generator(self, dictionary: Section) -> Generator:
        kind = dictionary.setting("type", ("rand", "seq", "unique")).value
        kinds = ("template",) if kind == "unique" else ("file", "list")
        source_type = dictionary.setting("source_type", kinds).value
        source, settings = dictionary.setting("source"), dictionary.settings
        with _at(source):
            if source_type == "template":
                format = schema.number_format(re.sub(r"(%[-0-9]*)l*[diu]", r"\1d", source.value))
                return Generator("shared", 0, schema.LARGEST, format=format)
            if source_type == "list":
                parts = re.split(r"(?<!\\),", source.value.removesuffix(","))
                words = tuple(part.replace("\\,", ",") for part in parts)
            else:
                rows = self._rows(source)
                size = "file_size_equiv" in settings and number(settings["file_size_equiv"], 0)
                delimiter = settings["delim"].value[:1] if "delim" in settings else None
                words = model.column(rows, delimiter, 1, max(rows.size // size, 1) if size else 1)
        return Generator("random" if kind == "rand" else "own", 0, len(words) - 1, words)

    def _query(self, query: Section, shots: int) -> Query:
        sql, parsed = query.setting("query"), query.settings.get("parsed")
        name = query.settings["type"].value.strip() if "type" in query.settings else ""
        if not parsed or not parsed.value.lower().startswith("y"):
            return Query(name or query.name, ((sql.value,),), weight=shots)
        pieces: list[str | Slot] = []
        draws: list[str] = []
        for index, part in enumerate(re.split(r"(?<!\\)\$([A-Za-z0-9_]+)", sql.value)):
            if index % 2 == 0:
                pieces.append(part.replace("\\$", "$"))
                continue
            if part not in self.generators:
                dictionary = self._file.section("dictionary", part, sql.line)
                self.generators[part] = self._generator(dictionary)
            # Each mention is a draw of its own, and the file supplies the quotes.
            pieces.append(Slot(len(draws), "\\"))
            draws.append(part)
        return Query(name or query.name, (tuple(pieces),), tuple(draws), shots)

    def barrel(self, client: Section) -> tuple[Query | float, ...]:
        barrel = client.setting("query_barrel")
        words = barrel.value.split()[::-1]
        if len(words) > 2 * model.MAX_QUERIES:
            raise FormatError(barrel.line, f"a barrel holds at most {model.MAX_QUERIES} shots")
        shots: list[Query | float] = []
        while words:
            if re.fullmatch(r"-([0-9]{1,5}\.?[0-9]*|\.[0-9]+)", word := words.pop()):
                shots.append(-float(word))
            elif not words or not word.isdecimal():
                remedy = 'Write a count and a query: "2 by_name".'
                raise FormatError(barrel.line, f"'{word}' is no shot", remedy)
            elif count := number(replace(barrel, value=word), 0):
                query = self._file.section("query", words.pop(), barrel.line)
                shots.append(self._query(query, count))
            else:
                words.pop()
        if not any(isinstance(shot, Query) for shot in shots):
            raise FormatError(barrel.line, "this barrel fires no query")
        return tuple(shots)


def _generated(command: Text, name: str) -> Rows:
    with _at(command):
        given = gen_data.arguments(command.value)
    if not given:
        raise FormatError(
            command.line,
            "this command is not gen-data alone, and no other is run",
            f"Use `gen-data -n ROWS -f FORMAT`, or save its output as {name}.",
        )
    count, format = given
    return Rows(format=format, count=number(replace(command, value=count), 1, model.MAX_ROWS))
