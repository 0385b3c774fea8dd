"""A variant's `rewrite`: other SQL in the steps of some of a log's digests."""

import copy
import functools
from collections.abc import Callable, Mapping

from pipeline.formats.query_log import Entry
from pipeline.formats.sql_digest import Digester
from pipeline.formats.sql_rewrite import Misfit, Rewrite
from pipeline.model.digest import Digest
from pipeline.model.errors import InputError
from pipeline.suites.protocol import Step
from pipeline.suites.query_log.spool import Spool
from pipeline.suites.query_log.steps import Sender
from pipeline.system import files

_HOW = (
    "Each ? and (...) takes the digest's next one. Or number them all, as ?1 and ?2, to reorder, "
    "repeat or leave out some."
)


class Rewrites:
    def __init__(self, spool: Spool, asked: Mapping[str, str]) -> None:
        """It tries each on all statements of its digest, whose lists and rows differ in number."""
        self._own: dict[str, Callable[[bytes], bytes]] = {}
        # By digest, its new SQL without literals.
        self.statements: dict[str, str] = {}
        for entry in spool.entries() if asked else ():
            if not (digest := entry.digest) or digest.id not in asked:
                continue
            try:
                if rewrite := self._own.get(digest.id):
                    rewrite(entry.sql)
                else:
                    self._add(digest, Rewrite(asked[digest.id].encode(), entry.sql), entry.sql)
            except Misfit as misfit:
                cause = f"The rewrite of {digest.id} {misfit}. The digest is: {digest.statement}"
                raise InputError(cause, _HOW) from None

    def _add(self, old: Digest, rewrite: Rewrite, example: bytes) -> None:
        new = Digester(files.decode).of(rewrite(example))
        # The replay has ordered, drawn and repeated the statement by what the original does.
        if (new.kind, new.takes, new.frees) != (old.kind, old.takes, old.frees):
            raise InputError(
                f"The rewrite of {old.id} is another kind of statement: {new.kind}, where the "
                f"digest's is {old.kind}. The digest is: {old.statement}",
                "Rewrite a read as a read, and a write as a write.",
            )
        self._own[old.id], self.statements[old.id] = rewrite, new.statement

    def then(self, digest: str, edit: Callable[[bytes], bytes]) -> "Rewrites":
        """With a further edit of that digest's statements."""
        other, first = copy.copy(self), self._own.get(digest, bytes)
        other._own = self._own | {digest: functools.lru_cache(1000)(lambda sql: edit(first(sql)))}
        return other

    def step(self, step: Step) -> Step:
        if rewrite := self._own.get(step.digest):
            step = step._replace(sql=rewrite(step.sql))
        if (prepared := step.prepared) and (rewrite := self._own.get(prepared.digest)):
            step = step._replace(prepared=prepared._replace(text=rewrite(prepared.text)))
        return step


@functools.lru_cache(maxsize=16)
def rewrites_of(spool: Spool, asked: tuple[tuple[str, str], ...]) -> Rewrites:
    """A plan asks for its workloads several times."""
    return Rewrites(spool, dict(asked))


class RewritingSender(Sender):
    def __init__(self, rewrites: Rewrites, connection: int, charset: str, seed: int, now: int):
        super().__init__(connection, charset, seed, now)
        self._rewrites = rewrites

    def steps(self, entry: Entry) -> list[Step]:
        return list(map(self._rewrites.step, super().steps(entry)))
