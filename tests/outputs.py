"""Results as other tools print them, with made-up figures."""

INTERVALS = {
    "0.4.12": "",
    "0.5-early": "[{0:4}s] threads: {1}, tps: 9.00, reads/s: 126.00, writes/s: 36.00 response "
    "time: 5.00ms (95%)\n",
    "0.5-middle": "[{0:4}s] threads: {1}, tps: 9.00, reads/s: 126.00, writes/s: 36.00, response "
    "time: 5.00ms (95%)\n",
    "0.5": "[{0:4}s] threads: {1}, tps: 9.00, reads: 126.00, writes: 36.00, response time: 5.00ms "
    "(95%), errors: 0.50, reconnects:  0.00\n",
    "1.0.20": "[ {0}s ] thds: {1} tps: 9.00 qps: 180.00 (r/w/o: 126.00/36.00/18.00) lat (ms,95%): "
    "5.00 err/s: 0.50 reconn/s: 0.00\n",
}
INTERVALS["1.1.0"] = INTERVALS["1.0.20"]


def sysbench_log(version="1.0.20", tps=100, threads=8, percentile=95, intervals=2, writes=4):
    """Ten seconds of 14 reads, `writes` writes, BEGIN and COMMIT in each transaction."""
    old, count = version < "1", round(tps * 10)

    def row(name, each):
        return f"    {name + ':':36} {count * each:<6} ({tps * each:.2f} per sec.)\n"

    unit = "ms" * old
    return (
        f"sysbench {version.partition('-')[0]}"
        + (":  multi-threaded system evaluation benchmark" if old else " (using system LuaJIT 2.1)")
        + f"\n\nRunning the test with following options:\nNumber of threads: {threads}\n\n"
        + "Threads started!\n\n"
        + "".join(INTERVALS[version].format(n, threads) for n in range(1, intervals + 1))
        + f"{'OLTP test' if old else 'SQL'} statistics:\n    queries performed:\n"
        + f"        read:    {count * 14}\n        write:   {count * writes}\n"
        + f"        other:   {count * 2}\n        total:   {count * (16 + writes)}\n"
        + row("transactions", 1)
        + (row("read/write requests", 14 + writes) + row("other operations", 2)) * old
        + row("queries", 16 + writes) * (not old)
        + row("deadlocks" if version in ("0.4.12", "0.5-early") else "ignored errors", 0)
        + f"\n    {'time elapsed' if version == '1.1.0' else 'total time'}:     10.0000s\n"
        + f"    total number of events:  {count}\n"
        + f"         min:   1.50{unit}\n         avg:   4.25{unit}\n         max:   90.00{unit}\n"
        + (f"approx.  {percentile} percentile:" if old else f"{percentile}th percentile:")
        + f"   12.75{unit}\n\nThreads fairness:\n    events (avg/stddev):   125.0000/2.00\n"
        + "    execution time (avg/stddev):   9.9000/0.01\n"
    )


def run_file(server="MySQL 5.5.1 MariaDB", select=40, insert="20", count=500):
    """`insert` may be "failed"."""
    cpu = "wallclock secs ( 0.10 usr  0.02 sys +  0.00 cusr  0.00 csys =  0.12 CPU)"
    failed = insert == "failed"
    inserted = (
        "Warning: Can't execute insert.  Check the file 'out/insert'\nFailed (out/insert)"
        if failed
        else f"Estimated total time: {insert} {cpu}"
    )
    operations = [("drop_it", 0, 1, ""), ("lookup", select, count, "?" * (count == 499))]
    operations += [] if failed else [("fill", float(insert), 30, "+")]
    operations += [("TOTALS", *(sum(each[i] for each in operations) for i in (1, 2)), "")]
    return (
        "Benchmark DBD suite: 2.15\nDate of test:        2020-02-03  4:05:06\n"
        "Arguments:           --socket=/tmp/s --password=hunter2 --fast\nComments:            \n"
        f"Server version:      {server}\n\ninsert: {inserted}\nselect: Total time: {select} {cpu}\n"
        "transactions: Test skipped because the database doesn't support transactions\n\n"
        + ("Of 3 tests, 1 tests didn't work" if failed else "All 3 test executed successfully")
        + "\n\nTotals per operation:\n"
        + "Operation             seconds     usr     sys     cpu   tests\n"
        + "".join(
            f"{name:35} {seconds:7.2f}    0.10    0.02    0.12 {tests:7} {marks}\n"
            for name, seconds, tests, marks in operations
        )
    )


TABLE = """$ compare-results old/base/RUN-mysql-box new/base/RUN-mysql-box --relative
The result logs which where found and the options:
 1 mysql-box                               : MySQL 5.5.1 MariaDB --socket=/tmp/a
  first try
 2 mysql-box                               : MySQL 5.5.2 MariaDB --socket=/tmp/b

====================================================
Operation                    |         1|         2|
                             | mysql-box| mysql-box|
----------------------------------------------------
Relative results per test (First column is in seconds):|
----------------------------------------------------
insert                       |     20.00|    +1.500|
select                       |     40.00|     0.750|
----------------------------------------------------
The results per operation:                         |
----------------------------------------------------
drop_it (1)                  |      0.00|     2.000|
lookup (500)                 |     40.00|   *?0.750|
lookup_with_a_long_name (2000|      4.00|     1.000|
only_new ()                  |          |     *3.00|
----------------------------------------------------
TOTALS                       |     60.00|     1.000|
====================================================
"""


def barrel(file="reads", **rates):
    return (
        f"box# super-smack -d mysql /opt/{file}.smack 12 50\n" * bool(file)
        + "Query Barrel Report for client smacker\n"
        + "connect: max=9ms  min=1ms avg= 4ms from 12 clients \n"
        + "Query_type\tnum_queries\tmax_time\tmin_time\tq_per_s\n"
        + "".join(f"{name}\t600\t7\t0\t{rate:.2f}\n" for name, rate in rates.items())
    )
