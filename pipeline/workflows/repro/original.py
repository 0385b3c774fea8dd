"""Reads from the run's servers what a statement works on, and makes scripts with data like it."""

import contextlib
import functools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pipeline.formats import sql_text
from pipeline.measure.data import definitions, tables
from pipeline.model.definitions import Definition
from pipeline.servers import Server
from pipeline.servers.connection import Client
from pipeline.suites.block import Block
from pipeline.workflows.repro import disguise, remaking, skew
from pipeline.workflows.repro.disguise import Disguise, Place
from pipeline.workflows.repro.made_up import MadeUp
from pipeline.workflows.repro.script import MadeTable, Script

_USE = re.compile(r"\s*use\s", re.I)
# It gives a statement the time or the id that it had in its log.
_OF_THE_LOG = re.compile(r"SET (timestamp|(last_)?insert_id) =")
_VIEWS = "SELECT table_name, view_definition FROM information_schema.views WHERE {}"
_PROGRAMS = (
    "SELECT routine_type, routine_name, routine_name FROM information_schema.routines "
    "WHERE routine_schema = DATABASE() UNION ALL SELECT 'TRIGGER', trigger_name, "
    "event_object_table FROM information_schema.triggers WHERE trigger_schema = DATABASE()"
)


@dataclass
class Schema:
    """What a block reaches, on one server. The tables are by their names in lower case."""

    tables: dict[str, Definition]
    views: list[str]
    programs: list[str]


@contextlib.contextmanager
def reading(server: Server, block: Block) -> Iterator[Client]:
    """In the block's database, and at its time."""
    with tables.reader(server) as client:
        for sql in (each for each in block.session if _USE.match(each) or _OF_THE_LOG.match(each)):
            client.rows(sql.encode(errors="surrogateescape"))
        yield client


def schema(client: Client, block: Block) -> Schema:
    text = ";".join((*block.session, *block.before, *block.filled, *block.after))
    views = {
        name.lower(): f"CREATE VIEW {sql_text.quoted_name(name)} AS {sql}"
        for name, sql in definitions.texts(client, _VIEWS.format(tables.OWN))
    }
    waiting, found = definitions.texts(client, _PROGRAMS), Schema({}, [], [])
    while True:
        names = sql_text.names(";".join([text, *found.views, *found.programs]))
        more = [views.pop(name) for name in sorted(names & views.keys())]
        own = [each for each in waiting if each[2].lower() in names]
        if not (more or own):
            break
        # Each must be made after those that it names.
        found.views[:0], waiting = more, [each for each in waiting if each not in own]
        for kind, name, _ in own:
            showing = f"SHOW CREATE {kind} {sql_text.quoted_name(name)}"
            ((_, _, sql, *_),) = definitions.texts(client, showing)
            found.programs.append(re.sub(r"DEFINER=\S+ ", "", sql, count=1))
    found.tables = definitions.named_in(client, ";".join([text, *found.views, *found.programs]))
    return found


class Original:
    def __init__(self, client: Client, block: Block, other: Schema, *, hides: bool) -> None:
        """`client` is of one server, and `other` of the other. With `hides`, no script has any of
        the rows, literals or stored programs."""
        own, self._hides, self._block = schema(client, block), hides, block
        self._tables = {
            n: remaking.agreed(t, other.tables.get(n, t)) for n, t in own.tables.items()
        }
        databases = {each.table.database.lower() for each in own.tables.values()}
        texts = [disguise.tidied(sql, databases) for sql in ("; ".join(block.filled), *own.views)]
        named, self._texts, self._programs = sql_text.names(";".join(texts)), texts, own.programs
        if hides:
            known = {name for each in self._tables.values() for name in each.names}
            texts = [texts[0], *disguise.without_made_aliases(texts, known)]
        self._disguises = [Disguise(sql, client, self._tables) for sql in texts]
        self._rows = {n: skew.count(client, table) or 0 for n, table in self._tables.items()}
        self._skews = {
            n: skew.read(client, t, self._rows[n], named) for n, t in self._tables.items()
        }
        self.most_rows = max(self._rows.values(), default=0)

    def made_up(self, scale: float, *, outliers: bool = True) -> Script:
        """With so many times the rows. A statement is likely to meet the `outliers`, which are
        values far longer than the rest, whether or not the real one did."""
        made, remade, hides = dict[Place, MadeUp](), [], self._hides
        shown = functools.partial(disguise.blurred_text, hides=hides)
        for name, table in self._tables.items():
            rows, skews = skew.scaled(real := self._rows[name], scale), self._skews[name]
            own = {
                c.name: MadeUp(c, skews[c.name].scaled(real, rows, scale), rows or 1, number)
                for number, c in enumerate(table.columns)
            }
            made |= {(name, key.lower()): each for key, each in own.items()}
            remade.append(remaking.with_made_up_rows(table, own, rows, shown, outliers=outliers))
        texts = [each.sql(made, scale, hides=hides) for each in self._disguises]
        return self._script(remade, texts, is_real=False)

    def real(self, client: Client) -> Script:
        assert not self._hides
        remade = [remaking.with_real_rows(client, table) for table in self._tables.values()]
        return self._script(remade, self._texts, is_real=True)

    def _script(self, remade: list[MadeTable], texts: list[str], *, is_real: bool) -> Script:
        def kept(statements: Iterable[str]) -> tuple[str, ...]:
            own = (sql for sql in statements if not _USE.match(sql))
            own = (sql for sql in own if is_real or not _OF_THE_LOG.match(sql))
            return tuple(disguise.blurred_text(sql, hides=self._hides) for sql in own)

        block, (statement, *views) = self._block, texts
        programs = (*self._programs * (not self._hides), *views)
        around = kept(block.before), kept(block.after)
        return Script(tuple(remade), programs, kept(block.session), statement, *around)
