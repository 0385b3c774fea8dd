"""A template and the user's settings become options that are safe and that the binary accepts."""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from pipeline.formats import option_file
from pipeline.formats.redaction import PLACEHOLDER, Redactor, is_secret_name, unnumbered
from pipeline.formats.withholder import MARK
from pipeline.model.answers import Fault
from pipeline.model.errors import InputError
from pipeline.model.findings import OPTION_ADAPTED
from pipeline.model.sample import Caveat
from pipeline.servers import guard
from pipeline.servers.installation import Installation
from pipeline.servers.options import Option, find, last_wins, number, read_option
from pipeline.servers.templates import Line, find_template, read_template
from pipeline.servers.validation import refusal, rejections, unknown_loose
from pipeline.system.files import key_of, read_text

OWN_GROUP = "sqldyno"

# These must already hold when the datadir is made.
_SHAPES_FILES = re.compile(
    r"innodb(-(page-size|data-file-path|log-file-size|log-files-in-group|redo-log-capacity"
    r"|undo-tablespaces|rollback-segments|file-per-table|file-format.*|default-row-format"
    r"|checksum.*|log-checksums|dedicated-server|doublewrite-(files|pages)|large-prefix))?"
    r"|.*encrypt.*|file-key-management.*|(early-)?plugin-load.*|lower-case-table-names"
    r"|(character-set|collation)-server|character-set-collations|myisam-data-pointer-size"
    r"|(myisam|aria)-block-size|aria-page-checksum|(rocksdb|tokudb).*"
)
# These change the tables that a workload then creates and fills.
_SHAPES_TABLES = re.compile(
    r"innodb-(compression.*|fill-factor|autoextend-increment|autoinc-lock-mode|strict-mode"
    r"|stats-(persistent.*|auto-recalc)|ft-.*token-size|ft-.*stopword.*)|ft-(.*word.*)"
    r"|(default|enforce)-storage-engine|disabled-storage-engines|sql-mode|old|old-mode"
    r"|plugin-dir|character-sets-dir"
    r"|auto-increment-.*|sql-generate-invisible-primary-key|mysql56-temporal-format"
    r"|explicit-defaults-for-timestamp|use-stat-tables|histogram-.*|ngram-token-size"
    r"|default-(time-zone|week-format|regex-flags|tmp-storage-engine)|lc-time-names"
    r"|(foreign-key|unique|check-constraint)-checks|group-concat-max-len|div-precision-increment"
    r"|max-(recursive-iterations|allowed-packet|sort-length)|cte-max-recursion-depth"
    r"|character-set-client-handshake|sql-(auto-is-null|require-primary-key|if-exists)"
    r"|(myisam|aria|innodb)-stats-method|analyze-.*|alter-algorithm|old-alter-table"
    r"|innodb-instant-alter-column-allowed|system-versioning-.*|event-scheduler"
    r"|restrict-fk-on-non-standard-key|default-collation-for-utf8mb4"
)
# Groups that nobody expects this server to read: those of clients, and of other servers' versions.
_FOR_OTHERS = re.compile(
    r"client.*|mysql|my(sql|isam)[a-ce-z_].*|mysqldump|isamchk|aria_.*|embedded|xtrabackup|sst"
    r"|mariadb-[a-z].*|mariabackup|galera|mysql_cluster|mariadbd?|(mysqld|mariadbd?)-\d+\.\d+"
)


@dataclass(frozen=True)
class Config:
    template: str
    # The arguments, without the private paths.
    options: tuple[str, ...]
    warnings: tuple[Caveat, ...]
    # In lower case, if the options name a default engine.
    engine: str | None
    init_sql: tuple[str, ...]
    # Equal for two configurations that can start on each other's data.
    layout_key: str
    # The same options, with their origins.
    asked: tuple[Option, ...] = field(default=(), repr=False)
    # The template's own part of them and of `init_sql`, before any setting was laid on top.
    from_template: tuple[Option, ...] = field(default=(), repr=False)
    template_sql: tuple[str, ...] = field(default=(), repr=False)
    # The options that the server is not given: those that it does not know, and those left out.
    unknown: tuple[Option, ...] = field(default=(), repr=False)
    left_out: tuple[Option, ...] = field(default=(), repr=False)
    # The layout key that it would have with no `init_sql`.
    plain_key: str = field(default="", repr=False)
    # The options that the server rejects, and that it is configured without.
    faults: tuple[Fault, ...] = field(default=(), repr=False)

    def without_init_sql(self) -> "Config":
        return replace(self, init_sql=(), layout_key=self.plain_key)

    @functools.cached_property
    def redactor(self) -> Redactor:
        """It knows the credentials that the server is given, and so may repeat."""
        redactor = Redactor()
        redactor.options({"init_sql": self.init_sql})
        for argument in self.options:
            redactor.argument(argument)
        return redactor

    @property
    def datadir_options(self) -> list[str]:
        return [option.argument for option in self.asked if _SHAPES_FILES.fullmatch(option.name)]


def configure(
    installation: Installation,
    template: str,
    settings: Sequence[tuple[str, str | None]] = (),
    *,
    adapt: bool = False,
    strict: bool = True,
) -> Config:
    """Render `template`, lay `settings` on top, confine the result and have the binary check it.

    An option that it rejects is an error, unless `adapt` can replace it or `strict` is off."""
    items = list(read_template(file := find_template(template), installation.dialect))
    lines = [item for item in items if isinstance(item, Line)]
    warnings = [item for item in items if isinstance(item, Caveat)]
    if not read_text(file).strip():
        warnings.append(Caveat("template-empty", f"{file} is empty, so it sets no option."))
    warnings += _unread_groups(lines, installation.groups)
    own, own_sql = _options(lines, installation)
    lines += [_setting(name, value, installation.groups[0]) for name, value in settings]
    wanted, init_sql = _options(lines, installation)
    safe, notices = guard.confine(wanted, installation)
    # The server would write their values into its log.
    unknown = unknown_loose(installation, safe, init_sql)
    notices += [
        Caveat("option-ignored", f"{o.origin}: {o.spelling} is unknown to this server.")
        for o in unknown
    ]
    options = [option for option in safe if option not in unknown]
    _refuse_withheld(options, init_sql)
    rejected = {each.option: each for each in rejections(installation, options)}
    left = [each for each in rejected.values() if not adapt or each.instead is None]
    if left and strict:
        raise refusal(installation, left)
    notices += [
        Caveat(OPTION_ADAPTED, f"{each.option.origin}: {each.fault(installation).change}.")
        for each in rejected.values()
        if each not in left
    ]
    instead = {option: each.instead or () for option, each in rejected.items()}
    options = [new for option in options for new in instead.get(option, (option,))]

    layout = [
        (option.name, number(option.asked) or option.asked)
        for option in sorted(options, key=lambda option: option.name)
        if shapes_data(option.name)
    ]
    # Two builds of one version can differ in these, through a patch or a CMake option.
    built_in = {name: value for name, value in installation.defaults.items() if shapes_data(name)}
    version = ".".join(map(str, installation.version_info))
    own_key, plain_key = (
        f"{installation.flavour}-{version}-{key_of(installation.bits, built_in, layout, sql)}"
        for sql in (init_sql, ())
    )
    engine = find(options, "default-storage-engine")
    return Config(
        template=template,
        options=tuple(option.argument for option in options),
        warnings=(*warnings, *notices),
        engine=engine.asked.lower() if engine else None,
        init_sql=init_sql,
        layout_key=own_key,
        plain_key=plain_key,
        asked=tuple(options),
        from_template=tuple(guard.confine(own, installation)[0]),
        template_sql=own_sql,
        unknown=tuple(unknown),
        faults=tuple(each.fault(installation) for each in left),
        left_out=tuple(o for o in wanted if not guard.confine([o], installation)[0]),
    )


def _options(lines: Sequence[Line], server: Installation) -> tuple[list[Option], tuple[str, ...]]:
    """The options for this server that no later one overrides, and the statements of init_sql."""
    abbreviations = server.dialect.accepts_abbreviations
    options = last_wins(
        read_option(line.name, line.value, line.origin, server.known, abbreviations=abbreviations)
        for line in lines
        if line.group in server.groups
    )
    return options, tuple(_statement(line) for line in lines if line.group == OWN_GROUP)


def _refuse_withheld(options: Sequence[Option], init_sql: Sequence[str]) -> None:
    """A placeholder can stand in for a password, but not for a value that may change the speed."""
    if any(map(MARK.search, init_sql)):
        raise InputError(
            "The bundle does not hold the literals in its template's init_sql.",
            "Unpack it with `tar -xf`, fill them in, and give that file with --template.",
        )
    for option in options:
        if MARK.search(option.value or ""):
            cause = f"{option.origin}: the bundle does not hold the value of {option.spelling}."
            raise InputError(cause, f"Give it again with --set {option.spelling}=VALUE.")
        if unnumbered(option.value or "") == PLACEHOLDER and not is_secret_name(option.name):
            raise InputError(
                f"{option.origin}: this server knows {option.spelling}, but its value was "
                "withheld, as that of an unknown option may be a credential.",
                "Give it with --set, and without loose- before its name.",
            )


def shapes_data(name: str) -> bool:
    """Whether data must be made again for another value of this option."""
    return bool(_SHAPES_FILES.fullmatch(name) or _SHAPES_TABLES.fullmatch(name))


def _setting(name: str, value: str | None, group: str) -> Line:
    name, value = option_file.setting(name.strip().removeprefix("--"), value)
    if not option_file.NAME.fullmatch(name) or "\0" in (value or ""):
        start = re.sub(r"(?s)([\s:]).+", r"\1...", name)  # the rest may be a password
        raise InputError(f"--set: {start!r} is not an option's name.", "Write --set NAME=VALUE.")
    return Line("--set", OWN_GROUP if name.replace("-", "_") == "init_sql" else group, name, value)


def _statement(line: Line) -> str:
    if line.name.replace("-", "_") != "init_sql" or not line.value:
        raise InputError(
            f"{line.origin}: [{OWN_GROUP}] takes only `init_sql = STATEMENT`.",
            "Put server options under [mysqld].",
        )
    return line.value


def _unread_groups(lines: Sequence[Line], groups: Sequence[str]) -> Iterator[Caveat]:
    unread = {x.group: x.origin for x in reversed(lines) if x.group not in (*groups, OWN_GROUP)}
    nothing_read = all(line.group in unread for line in lines)
    for group, origin in reversed(unread.items()):
        if nothing_read or not _FOR_OTHERS.fullmatch(group):
            yield Caveat(
                "group-ignored",
                f"{origin}: the options under [{group}] were not used. The server reads [mysqld].",
            )
