"""The commands that list workloads, and take in the files of other tools."""

from dataclasses import asdict

from pipeline import api
from pipeline.model.choosing import DATABASE_HELP, IGNORE_USER_HELP
from pipeline.model.errors import InputError
from pipeline.model.flags import many, one
from pipeline.model.values import above_zero
from pipeline.tasks.common.flags import JsonFlags, OutputFlags
from pipeline.tasks.common.task import task
from pipeline.tasks.common.terminal import Terminal


class DigestFlags(JsonFlags):
    path: str | None = one(
        "A slow log or a general log, an export of one, or a file of SQL.",
        "LOG",
    )
    ignore_user: tuple[str, ...] = many(IGNORE_USER_HELP, "NAME")
    database: tuple[str, ...] = many(DATABASE_HELP, "NAME")
    limit: str | None = one("How many digests to list (default: 20; --json has all).", "N")


@task(DigestFlags)
def digest(asked: DigestFlags, terminal: Terminal) -> None:
    """Group the statements of a query log into digests, with no server."""
    from pipeline.workflows import digest_list

    if not asked.path:
        raise InputError("digest needs a log.", "Give --path LOG.")
    limit = above_zero("limit", 20 if asked.limit is None else asked.limit)
    found = api.digest(asked.path, ignore_user=asked.ignore_user, database=asked.database)
    for caveat in found.warnings:
        terminal.warn(caveat.message)
    terminal.answer(asked.json, asdict(found), digest_list.describe(found, limit))


class SuitesFlags(JsonFlags):
    suite: str | None = one("List only this suite.", "NAME")
    case: str | None = one("Print this case's SQL, with what makes its data.", "NAME")


@task(SuitesFlags)
def suites(asked: SuitesFlags, terminal: Terminal) -> None:
    """List the built-in suites with their groups and cases, or print a case's SQL."""
    from pipeline.workflows import suite_list

    if asked.case is not None:
        sql = api.case_sql(asked.case, asked.suite, progress=terminal)
        terminal.answer(asked.json, {"case": asked.case, "sql": sql}, sql)
        return
    found = api.suites(asked.suite)
    terminal.answer(asked.json, {"suites": list(map(asdict, found))}, suite_list.describe(found))


class ConvertFlags(JsonFlags):
    path: tuple[str, ...] = many("A file, folder or quoted pattern of old configuration.")
    label: tuple[str, ...] = many("The name of the new files, for each --path.")


@task(ConvertFlags)
def convert(asked: ConvertFlags, terminal: Terminal) -> None:
    """Turn the old sql-bench runner's Perl files into a profile and an experiment."""
    from pipeline.workflows.importer import converter

    done = converter.convert(asked.path, asked.label)
    document = {
        "profiles": done.written("build_profiles"),
        "experiments": done.written("experiments"),
        "templates": done.written("server_templates"),
        "not_carried_over": done.not_carried_over,
        "notes": done.notes,
    }
    terminal.answer(asked.json, document, converter.describe(done))


class ImportFlags(OutputFlags):
    path: tuple[str, ...] = many("A file, folder or quoted pattern of results, or a bundle.")
    label: tuple[str, ...] = many("The variant's name: one for each --path, or one for all.")
    baseline: str | None = one("The variant to compare the others with (default: the first).")


@task(ImportFlags)
def import_(asked: ImportFlags, terminal: Terminal) -> int:
    """Store results of sysbench, sql-bench or super-smack, or a CSV of timings, as a run."""
    from pipeline.tasks.common.output import Output
    from pipeline.workflows.importer import imported_runs

    output = Output(asked, terminal)
    if restored := imported_runs.restore(asked.path, bool(asked.label or asked.baseline), terminal):
        return output.stored(restored)
    run = imported_runs.import_results(
        asked.path, asked.label, asked.baseline, terminal, asked.allow_different_work
    )
    return output.stored([run]) or int(run.status != "complete")
