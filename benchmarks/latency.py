"""Whether tail latency at a fixed rate is measured rightly, on the packaged server.

    python -m benchmarks.latency [known] [stall] [--runs 10]

`known` takes a minute, and `stall` up to 2 minutes a run. The exit status is 1 if a target is
missed.
"""

import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks.command import empty_home, judge, parser_for, timed

# Each thread's every Nth event is delayed. The delays go round from the least to the most.
SCRIPT = """
sysbench.cmdline.options = {
   usual = {"Seconds", 0}, every = {"Events", 50}, least = {"Seconds", 0}, most = {"Seconds", 0},
}
function thread_init() con, n = sysbench.sql.driver():connect(), 0 end
function event()
   local o, seconds = sysbench.opt, sysbench.opt.usual
   n = n + 1
   if n % o.every == 0 then
      seconds = o.least + (o.most - o.least) * ((n / o.every * 0.618034 + sysbench.tid / 16) % 1)
   end
   con:query(seconds > 0 and string.format("DO SLEEP(%f)", seconds) or "DO 0")
end
"""
# The threads, the rate, the script's options, and the true p99 in milliseconds.
KNOWN = {
    "2% of the events take 20 to 60 ms": (16, 2000, "least=0.02:most=0.06", 40),
    # Of each 1,000 events, the 10 that wait longest fall due in the first 20 ms of the stall.
    "every 1,000th event stalls all for 0.5 s": (1, 500, "every=1000:least=0.5:most=0.5", 480),
}


def p99(script: Path, threads: int, rate: int, options: str, seconds: int) -> float:
    work = ["--suite", script, "--case", f"{script.stem}:{options}", "--threads", threads]
    once = ["--time", seconds, "--warmup", 0.5, "--rounds", 1]
    run, _ = timed("bench", *work, "--rate", rate, *once, "--metric", "p99")
    return float(run["figures"][0]["metrics"]["latency_p99_ms"])


def known(script: Path, _: int) -> bool:
    met = []
    for name, (threads, rate, options, true) in KNOWN.items():
        off = 100 * ((found := p99(script, threads, rate, options, 20)) / true - 1)
        figure = f"{name}: p99 is {found:.1f} ms, {off:+.1f}% from {true}"
        met.append(judge(abs(off) <= 5, figure, "within 5%"))
    return all(met)


def stall(script: Path, runs: int) -> bool:
    usual = 0.002
    doubled = 2 * p99(script, 16, 1000, f"usual={usual}:least={usual}:most={usual}", 5) / 1000
    variants = (
        f'{{ name = "{name}", option = {{ usual = {usual}, least = {slow}, most = {slow} }} }}'
        for name, slow in (("even", usual), ("stalling", round(doubled, 5)))
    )
    (file := script.with_suffix(".toml")).write_text(f"variant = [{', '.join(variants)}]")
    work = ["--experiment", file, "--suite", script, "--threads", 16, "--rate", 1000]
    called = 0
    for _ in range(runs):
        run, seconds = timed("bench", *work, "--metric", "p99,tps", "--budget", 115)
        tail, rate = run["comparisons"]
        called += tail["verdict"] == "slower" and abs(rate["change_pct"]) < 1 and seconds <= 120
        print(
            f"       p99 {tail['change_pct']:+.0f}%, {tail['verdict']}; "
            f"throughput {rate['change_pct']:+.2f}%; {seconds:.0f} s",
            flush=True,
        )
    return judge(called >= 0.9 * runs, f"a doubled p99 was called in {called} of {runs}", "9 of 10")


PARTS: dict[str, Callable[[Path, int], bool]] = {part.__name__: part for part in (known, stall)}


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--runs", type=int, default=10, help="of `stall`")
    asked = parser.parse_args()
    if unknown := set(asked.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    with empty_home() as home:
        (script := home / "delays.lua").write_text(SCRIPT)
        met = [PARTS[name](script, asked.runs) for name in asked.parts]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
