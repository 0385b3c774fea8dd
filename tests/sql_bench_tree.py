"""A miniature stand-in for sql-bench, which is GPL. It prints as the real one does."""

from pathlib import Path

_INIT = r"""#!@PERL@
use Benchmark;
use DBI;
use Getopt::Long;
$benchmark_version = "0.1";
$| = 1;
GetOptions("small-test", "fast", "tcpip", "socket=s", "database=s", "create-options=s",
           "connect-command=s", "comments=s", "loop-count=i", "time-limit=i", "flavour=s") or exit;
$dbh = DBI->connect("DBI:mysql:database=old", "", "", {RaiseError => 1, PrintError => 0});
$began = new Benchmark;

sub since { timestr(timediff(new Benchmark, $_[0]), "all") }
sub timed {
    my ($title, $count, $work) = @_;
    my $start = new Benchmark;
    $work->() for 1 .. $count;
    print "$title ($count): ", since($start), "\n\n";
}
sub finish { $dbh->disconnect; print $_[0] || "Total time", ": ", since($began), "\n"; exit }
1;
"""

TESTS = {
    "insert": r"""
        $dbh->do("CREATE TABLE t (a INT) $opt_create_options");
        print "engine ", $dbh->selectrow_hashref("SHOW TABLE STATUS LIKE 't'")->{Engine}, "\n";
        %keys = map { $_ => 1 } "a" .. "z";
        print "random ", rand(), " ", keys %keys, "\n";
        timed("Time to insert", $opt_small_test ? 20 : 40, sub { $dbh->do("INSERT t VALUE (1)") });
        if ($opt_fast) {
            use Cwd;
            $file = cwd() . "/Data/rows.txt";
            timed("Time to insert", 1, sub { $dbh->do("LOAD DATA INFILE '$file' INTO TABLE t") });
        }
        timed("Time for drop_table", 1, sub { $dbh->do("DROP TABLE t") });
        finish();
    """,
    "transactions": 'timed("Time for commit", 5, sub { $dbh->do("COMMIT") }); finish();',
    # Behaves as the server's max_error_count tells it to, so that variants can differ.
    "moody": r"""
        ($mood) = $dbh->selectrow_array('SELECT @@max_error_count');
        timed("Time for steady", 3, sub { $dbh->do("DO 1") });
        $dbh->do("SELECT * FROM missing") if $mood == 1;
        print "Warning: wrong result\n" if $mood == 2;
        timed("Time for checked", 1, sub { $dbh->do("DO 1") });
        timed("Time for counted", $mood == 2 ? 3 : 2, sub { $dbh->do("DO 1") });
        timed($mood == 2 ? "Estimated time for long" : "Time for long", 1, sub {});
        finish($mood == 2 && "Estimated total time");
    """,
}


def make(folder="mini", tests=TESTS):
    """A source tree with a sql-bench folder."""
    place = Path(folder, "sql-bench")
    (place / "Data").mkdir(parents=True, exist_ok=True)
    (place / "Data/rows.txt").write_text("1\n2\n")
    (place / "bench-init.pl.sh").write_text(_INIT)
    for name, body in tests.items():
        start = '#!@PERL@\nuse Benchmark;\nrequire "bench-init.pl";\n'
        (place / f"test-{name}.sh").write_text(start + body)
    return Path(folder).absolute()
