# Loaded with -M ahead of a sql-bench test. It gives the test the active clock, the private server
# and fixed random numbers, and repeats it. meter.py is the other end of the shared file.
package SqldynoMeter;

use strict;
use warnings;
use Benchmark ();
use DBI;
use Time::HiRes qw(clock_gettime sleep CLOCK_MONOTONIC);

# Positions in the shared file, in doubles.
use constant { FROZEN => 0, READY => 1, OPENED => 2, FINISHED => 3 };

my @command = ($^X, '-I.', '-I' . __FILE__ =~ s{/[^/]*$}{}r, '-M' . __PACKAGE__, $0, @ARGV);
open(my $shared, '+<:raw', $ENV{SQLDYNO_METER}) or die "Cannot open $ENV{SQLDYNO_METER}: $!\n";

sub get {
    sysseek($shared, 8 * $_[0], 0);
    sysread($shared, my $bytes, 8);
    return unpack('d', $bytes);
}

sub put {
    sysseek($shared, 8 * $_[0], 0);
    syswrite($shared, pack('d', $_[1]));
}

sub active_seconds {
    # A freeze between the two readings would be subtracted without having passed, or the reverse.
    while (1) {
        my $frozen = get(FROZEN);
        my $now = clock_gettime(CLOCK_MONOTONIC);
        return $now - $frozen if get(FROZEN) == $frozen;
    }
}

# Called at the first look at the clock, so that Perl's start is no part of the window.
my $opened;
sub wait_for_window {
    put(READY, 1);
    sleep(0.001) until $opened = get(OPENED);
}

my ($connect, $timestr) = (\&DBI::connect, \&Benchmark::timestr);
{
    no warnings 'redefine';
    # sql-bench takes its timings, time limits and estimates from Benchmark objects.
    *Benchmark::new = sub {
        wait_for_window() unless $opened;
        return bless [active_seconds(), times, 0], 'Benchmark';
    };
    *Benchmark::timestr = sub { $timestr->(@_) =~ s/^\s*\S+/sprintf('%.6f', $_[0][0])/er };
    # Old trees ask for DBD::mysql, and a password must stay off the recorded command line.
    *DBI::connect = sub {
        $connect->('DBI', @ENV{qw(SQLDYNO_DSN SQLDYNO_USER SQLDYNO_PASSWORD)}, $_[4]);
    };
}

# Some settings make the server put a table on another engine than its CREATE TABLE names.
sub check_engine {
    my $asked = $ENV{SQLDYNO_ENGINE};
    my $dbh = DBI->connect('', '', '', {PrintError => 0}) or die "$DBI::errstr\n";
    my %tls = map { @$_ } @{$dbh->selectall_arrayref("SHOW SESSION STATUS LIKE 'Ssl%'")};
    print "sqldyno tls $tls{Ssl_version} $tls{Ssl_cipher}\n" if $tls{Ssl_cipher};
    if (my $first = $ENV{SQLDYNO_CONNECT_COMMAND}) {
        $dbh->do($first) or die "connect_command failed: $DBI::errstr\n";
    }
    $dbh->do("CREATE TABLE sqldyno_probe (a INT NOT NULL) ENGINE=$asked")
        or die "The server makes no $asked table: $DBI::errstr\n";
    my $got = $dbh->selectrow_hashref("SHOW TABLE STATUS LIKE 'sqldyno_probe'")->{Engine};
    $dbh->do('DROP TABLE sqldyno_probe');
    $dbh->disconnect;
    die "The server makes $got tables when it is asked for $asked.\n" if lc $got ne lc $asked;
}

check_engine() unless get(READY);
srand($ENV{SQLDYNO_SEED});

END {
    # exec keeps the process id, by which the pipeline freezes the client and reads its CPU time.
    if ($? == 0) {
        wait_for_window();
        $| = 1;
        print "\n-- end of repetition --\n";
        put(FINISHED, get(FINISHED) + 1);
        exec(@command) or $? = 1 if get(FINISHED) < $ENV{SQLDYNO_REPEATS};
    }
}

1;
