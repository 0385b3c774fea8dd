"""What a child inherits. Some variables would change the output that sqldyno reads of a tool."""

import os
import re

_DROPPED = re.compile(
    r"POSIXLY_CORRECT|CLICOLOR_FORCE|FORCE_COLOR|GCC_COLORS|NINJA_STATUS"
    r"|TAR_OPTIONS|GZIP|BZIP2?|XZ_(OPT|DEFAULTS)"
    r"|GIT_(TRACE\w*|\w+_PATHSPECS|DIFF_OPTS|EXTERNAL_DIFF|GRAFT_FILE|SHALLOW_FILE|ATTR_SOURCE)"
    r"|(MYSQL|MARIADB)_GROUP_SUFFIX|DBI_(TRACE|PROFILE|AUTOPROXY)|PERL_UNICODE|PERLIO"
)


def inherited() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not _DROPPED.fullmatch(name)}
    # Whatever the locale, this leaves messages untranslated.
    return kept | {"LANGUAGE": "C"}
