"""Why sysbench failed, from what it printed."""

import re

# What it prints at every start. Its own lines are buffered, so they can follow a script's.
_BANNER = re.compile(
    r"sysbench \d|sqldyno: |WARNING: Both event and time|Running the test|Number of threads"
    r"|Initializing (random|worker)|Threads started|Report intermediate|Forcing shutdown"
)
_REMEDIES = {
    r"max_prepared_stmt_count|errno = 1461|error 1461|failed to initialize within": (
        "Each thread prepares its statements for every table. Use fewer --threads or --tables, "
        "or add --option db_ps_mode=disable."
    ),
    r"(error|errno =) 1062": (
        "Writers that use no transactions, as under skip_trx, race for the same key. Add "
        "--option mysql_ignore_errors=1062,1213,1020,1205, or use one thread."
    ),
    r"(error|errno =) 2014": (
        "sysbench reads only the first result of a statement, and a procedure that returns rows "
        "gives two. Call it from a scenario (a .toml file), which reads them all."
    ),
}


def first_error(output: str) -> str:
    # One thread can fail while another is in the middle of printing a line.
    pieces = (re.split("(?=FATAL: )", line, maxsplit=1) for line in output.splitlines())
    lines = [piece.strip() for line in pieces for piece in line]
    lines = [line for line in lines if line and not _BANNER.match(line)]
    fatal = [line.removeprefix("FATAL: ") for line in lines if line.startswith("FATAL: ")]
    if fatal and fatal[0].endswith("aborting..."):  # a failed connection: its cause follows
        return " ".join(fatal[:2])[:400]
    return (fatal or lines[-1:] or ["it gave no reason"])[0][:400]


def with_remedy(output: str) -> str:
    """For a script that is running. A failed prepare prints its cause on the following line."""
    cause, said = first_error(output), "\n".join(re.findall(r"FATAL: .*", output)[:3])
    remedy = next((text for sign, text in _REMEDIES.items() if re.search(sign, said)), None)
    return f"{cause.rstrip('.!')}. {remedy}" if remedy else cause
