"""super-smack files, translated into scenarios. No command in them is ever run."""

import re
import shlex
from dataclasses import dataclass, field, replace
from pathlib import Path

from pipeline.formats import gen_data, smack_file
from pipeline.formats.smack_file import Section, Term, Text
from pipeline.model.errors import InputError, suggest
from pipeline.suites.protocol import Request, Workload
from pipeline.suites.scenario import model, schema
from pipeline.suites.scenario.model import Crew, Generator, Load, Query, Rows, Slot, Step
from pipeline.suites.scenario.workload import Scenario, data_file, with_charset
from pipeline.system import files, values

DEFAULT_ROUNDS = 1000
# Where super-smack itself looks for data files.
_DATA_FOLDER = Path("/var/smack-data")
_WITHOUT_EFFECT = ("init", "connect", "collect_threads", "disconnect")
_LEFT_OUT = ("print", "sleep", "run_save_result", "run_check_result")
_WITH_ARGUMENT = ("set_num_rounds", "create_threads", "query")


def load_file(path: Path, request: Request) -> list[Workload]:
    if request.rows or request.tables:
        raise InputError(
            f"{path} sets the size of its own tables.", "Leave out --rows and --tables."
        )
    return [_Translator(path, request).scenario()]


@dataclass
class _Calls:
    """What `main` has asked of one client so far."""

    rounds: int = 1
    threads: int | None = 1
    forked: bool = False
    fired: int = 0
    session: list[str] = field(default_factory=list)


class _Translator:
    def __init__(self, path: Path, request: Request) -> None:
        self.path, self.request = path, request
        self.file = smack_file.parse(files.read_text(path, fallback="latin-1"), str(path))
        self.data: dict[str, Rows] = {}
        self.generators: dict[str, Generator] = {}
        # $1 stays a name, as each cell has its own thread count.
        self.variables = {"1": "$1", "2": str(request.smack_rounds or DEFAULT_ROUNDS)}
        self.used: dict[str, str] = {}

    def _error(
        self, where: Section | Text | smack_file.Statement, cause: object, remedy: str = ""
    ) -> InputError:
        return InputError(f"{self.path}:{where.line}: {cause}.", remedy)

    def _note(self, where: Text | smack_file.Statement, text: str) -> None:
        self.request.notes.append(f"{self.path.name}:{where.line}: {text}.")

    def _section(self, kind: str, name: str, where: Text | smack_file.Statement) -> Section:
        if name not in (known := self.file.sections[kind]):
            raise self._error(where, f"there is no {kind} '{name}'", suggest(name, known))
        return known[name]

    def _setting(self, section: Section, key: str, choices: tuple[str, ...] = ()) -> Text:
        if not (found := section.settings.get(key)) or not found.value.strip():
            raise self._error(section, f"'{section.name}' has no {key}", f'Add {key} "...";')
        if choices and found.value not in choices:
            raise self._error(found, f"'{found.value}' is no {key}", suggest(found.value, choices))
        return found

    def _number(self, text: Text, least: int, most: int = schema.LARGEST) -> int:
        try:
            return values.whole(least, most)(text.value.strip())
        except ValueError as error:
            raise self._error(text, error) from None

    def scenario(self) -> Scenario:
        # Servers of that time cut over-long values short, and the files count on it.
        preparation: list[str | Load | Step] = ["SET sql_mode = ''"]
        for table in self.file.sections["table"].values():
            preparation += self._table(table)
        crews = [
            Crew(self._barrel(name, last), calls.fired, calls.threads, tuple(calls.session))
            for name, (calls, last) in self._main(preparation).items()
            if calls.fired
        ]
        if not crews:
            end = self.file.main[-1] if self.file.main else Text("", 1)
            raise self._error(end, "main fires no query barrel", "Call unload_query_barrel().")
        step = with_charset(Step(self.path.stem, tuple(crews), self.generators))
        read = (self.path, *(rows.file for rows in self.data.values() if rows.file))
        options = {k: v for k, v in self.request.options.items() if k in self.used}
        return Scenario("smack", step, tuple(preparation), read, self.used, options)

    def _table(self, table: Section) -> list[str | Load]:
        create = self._setting(table, "create")
        sql = re.sub(r"(?i)(\)\s*)type(?=\s*=\s*\w+[^)]*$)", r"\1ENGINE", create.value)
        if sql != create.value:
            self._note(create, "TYPE= is sent as ENGINE=, its name today")
        if not {"data_file", "gen_data_file"} & table.settings.keys():
            return [sql]
        name = table.settings.get("data_file", Text(table.name, table.line))
        return [sql, Load(table.name, self._rows(name, table.settings.get("gen_data_file")))]

    def _rows(self, name: Text, command: Text | None = None) -> Rows:
        rows = self.data.get(name.value) or data_file(name.value, [self.path.parent, _DATA_FOLDER])
        if not rows and not command:
            raise self._error(
                name, f"there is no file {name.value}", f"Put it beside {self.path.name}."
            )
        self.data[name.value] = rows or self._generated(command or name, name.value)
        return self.data[name.value]

    def _generated(self, command: Text, name: str) -> Rows:
        try:
            lexer = shlex.shlex(command.value, posix=True, punctuation_chars=True)
            lexer.whitespace_split, lexer.commenters = True, ""
            program, *words = list(lexer) or [""]
            given = {}
            while words and (
                flag := re.fullmatch(r"(?:-([nf])|--(n)um-rows=?|--(f)ormat=?)(.*)", words[0], re.S)
            ):
                del words[0]
                given[flag[1] or flag[2] or flag[3]] = flag[4] or (words.pop(0) if words else "")
            if Path(program).name != "gen-data" or words or given.keys() != {"n", "f"}:
                remedy = f"Use `gen-data -n ROWS -f FORMAT`, or save its output as {name}."
                raise self._error(
                    command, "this command is not gen-data alone, and no other is run", remedy
                )
            gen_data.parse(given["f"])
        except ValueError as error:
            raise self._error(command, error) from None
        return Rows(
            format=given["f"],
            count=self._number(replace(command, value=given["n"]), 1, model.MAX_ROWS),
        )

    def _generator(self, dictionary: Section) -> Generator:
        kind = self._setting(dictionary, "type", ("rand", "seq", "unique"))
        kinds = ("template",) if kind.value == "unique" else ("file", "list")
        source_type, source = (
            self._setting(dictionary, "source_type", kinds),
            self._setting(dictionary, "source"),
        )
        try:
            if source_type.value == "template":
                format = schema.number_format(re.sub(r"(%[-0-9]*)l*[diu]", r"\1d", source.value))
                return Generator("shared", 0, schema.LARGEST, format=format)
            if source_type.value == "list":
                parts = re.split(r"(?<!\\),", source.value.removesuffix(","))
                words = tuple(part.replace("\\,", ",") for part in parts)
            else:
                rows, settings = self._rows(source), dictionary.settings
                equivalent = "file_size_equiv" in settings and self._number(
                    settings["file_size_equiv"], 0
                )
                every = max(rows.size // equivalent, 1) if equivalent else 1
                delimiter = settings["delim"].value[:1] if "delim" in settings else None
                words = model.column(rows, delimiter, 1, every)
        except ValueError as error:
            raise self._error(source, error) from None
        return Generator("random" if kind.value == "rand" else "own", 0, len(words) - 1, words)

    def _query(self, query: Section, shots: int) -> Query:
        sql, parsed = self._setting(query, "query"), query.settings.get("parsed")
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
                self.generators[part] = self._generator(self._section("dictionary", part, sql))
            # Each mention is a draw of its own, and the file supplies the quotes.
            pieces.append(Slot(len(draws), "\\"))
            draws.append(part)
        return Query(name or query.name, (tuple(pieces),), tuple(draws), shots)

    def _barrel(self, client: str, where: smack_file.Statement) -> tuple[Query | float, ...]:
        barrel = self._setting(self._section("client", client, where), "query_barrel")
        words = barrel.value.split()[::-1]
        if len(words) > 2 * model.MAX_QUERIES:
            raise self._error(barrel, f"a barrel holds at most {model.MAX_QUERIES} shots")
        shots: list[Query | float] = []
        while words:
            if re.fullmatch(r"-([0-9]{1,5}\.?[0-9]*|\.[0-9]+)", word := words.pop()):
                shots.append(-float(word))
            elif not words or not word.isdecimal():
                raise self._error(
                    barrel, f"'{word}' is no shot", 'Write a count and a query: "2 by_name".'
                )
            elif count := self._number(replace(barrel, value=word), 0):
                shots.append(self._query(self._section("query", words.pop(), barrel), count))
            else:
                words.pop()
        if not any(isinstance(shot, Query) for shot in shots):
            raise self._error(barrel, "this barrel fires no query")
        return tuple(shots)

    def _value(self, terms: tuple[Term, ...], where: smack_file.Statement) -> Text:
        text = ""
        for term in terms:
            if term.kind == "variable" and term.value.isdecimal() and term.value != "1":
                key = "smack_rounds" if term.value == "2" else f"arg{term.value}"
                if term.value == "2" and not self.request.smack_rounds:
                    self.request.notes.append(f"No --smack-rounds: using {DEFAULT_ROUNDS:,}.")
                if (given := self.request.options.get(key, self.variables.get(term.value))) is None:
                    raise self._error(
                        where, f"${term.value} has no value", f"Add --option {key}=VALUE."
                    )
                self.used[key] = self.variables[term.value] = given
            if term.kind == "variable" and term.value not in self.variables:
                raise self._error(where, f"${term.value} has not been set")
            text += self.variables[term.value] if term.kind == "variable" else term.value
            if len(text) > files.MAX_TEXT_BYTES:
                raise self._error(where, "this text is longer than 4 MB")
        return Text(text, where.line)

    def _main(
        self, preparation: list[str | Load | Step]
    ) -> dict[str, tuple[_Calls, smack_file.Statement]]:
        clients: dict[str, tuple[_Calls, smack_file.Statement]] = {}
        for call in self.file.main:
            if call.client is None:
                self.variables[call.method] = self._value(call.arguments[0], call).value
                continue
            self._section("client", call.client, call)
            calls, _ = clients.setdefault(call.client, (_Calls(), call))
            known = (*_WITHOUT_EFFECT, *_LEFT_OUT, *_WITH_ARGUMENT, "unload_query_barrel")
            if call.method not in known:
                raise self._error(
                    call, f"a client has no {call.method}()", suggest(call.method, known)
                )
            # Another client's query may be a clean-up, which must not pass for set-up.
            late = calls.fired if calls.forked else any(c.fired for c, _ in clients.values())
            if call.method in _LEFT_OUT or (call.method == "query" and late):
                self._note(
                    call, f"{call.method}() is no part of the measured work, and is left out"
                )
            elif call.method == "unload_query_barrel":
                calls.fired += calls.rounds
            elif call.method in _WITH_ARGUMENT:
                if len(call.arguments) != 1:
                    raise self._error(call, f"{call.method}() takes one argument")
                value = self._value(call.arguments[0], call)
                if call.method == "set_num_rounds":
                    calls.rounds = self._number(value, 1)
                elif call.method == "create_threads":
                    calls.threads = None if value.value == "$1" else self._number(value, 1, 10_000)
                    calls.forked = True
                else:
                    (calls.session if calls.forked else preparation).append(value.value)
        return clients
