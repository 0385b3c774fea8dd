"""Whether `report --format repro` writes a short file that shows the loss in the plain client.

    python -m benchmarks.reproductions [shapes] [causes] [padded] [--only CASE,...] [--keep FOLDER]

`shapes` takes the ten largest losses in two rounds of all shapes, and measures each alone before it
is reproduced. The exit status is 1 if a target is missed.
"""

import contextlib
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from benchmarks import slowdowns
from benchmarks.command import judge, parser_for, run_parts, timed

LINES, SECONDS, SHRUNK = 40, 300, 8
PADDED = """SELECT p.id, p.note, p.grams, h.name AS hub_name, h.zone, origin.name AS origin_name,
  m.tour, m.stop, s.parcel AS scanned, UPPER(p.note) AS label, p.grams / 1000 AS kilograms,
  (SELECT MAX(z.zone) FROM hub z WHERE z.id <= 3) AS highest_zone
FROM parcel p JOIN hub h ON h.id = p.hub
  LEFT JOIN hub origin ON origin.id = p.sender % 400 AND origin.zone <> 99
  LEFT JOIN manifest m ON m.id = p.id AND m.stop > 0
  LEFT JOIN scan s ON s.id = p.id
WHERE p.barcode IN (SHA1({0}), SHA1({0}1)) AND p.grams + 0 >= 0 AND p.note IS NOT NULL
  AND (h.zone + 0 BETWEEN 0 AND 50 OR h.name = 'central') AND p.note NOT LIKE '%fragile%'
  AND COALESCE(m.tour, 0) < 100000 AND NOT EXISTS (SELECT 1 FROM hub x WHERE x.id = -p.hub)
ORDER BY p.grams DESC, h.name LIMIT 20"""


def reproduced(name: str, words: Sequence[object], keep: Path) -> tuple[dict[str, Any], bool]:
    """Also whether it meets the targets."""
    run, _ = timed("bench", *words, "--budget", "20s")
    flags = ("--run", run["run"], "--format", "repro", "--output", keep / name)
    found, seconds = timed("report", *flags, also=(4,))
    lines = len((keep / name / "repro.sql").read_text().splitlines())
    factors = [found[key] and f"{found[key]:.3g}" for key in ("factor", "run_factor")]
    size = f"{factors[0]} times as long, of {factors[1]}" if factors[1] else "the same error"
    verified = "verified" if found["is_verified"] else "NOT verified"
    print(f"  {name}: {verified}, {size}; {lines} lines; {seconds:.0f} s", flush=True)
    print(f"    {found['statement'][:200]}", flush=True)
    return found, found["is_verified"] and lines < LINES and seconds < SECONDS


def each_of(what: str, cases: Mapping[str, Sequence[object]], keep: Path) -> bool:
    met = sum(reproduced(name, words, keep)[1] for name, words in cases.items())
    target = f"each with half the loss, in under {LINES} lines and {SECONDS} s"
    return judge(met == len(cases), f"{met} of {len(cases)} {what}", target)


def shapes(servers: Mapping[str, str], only: Sequence[str], keep: Path) -> bool:
    words = [*slowdowns.between(servers["old"], servers["new"]), "--suite", "shapes"]
    if not only:
        own = timed("bench", *words, "--rounds", 2)[0]["comparisons"]
        own.sort(key=lambda each: -(each["change_pct"] or 0))
        only = [each["case"] for each in own[:10]]
    return each_of("shapes", {case: [*words, "--case", case] for case in only}, keep)


def causes(servers: Mapping[str, str], keep: Path) -> bool:
    known = slowdowns.known(servers)
    return each_of(
        "logs", {name: known[name] for name in ("prefix", "long-list", "wide-sort")}, keep
    )


def padded(servers: Mapping[str, str], keep: Path) -> bool:
    slowdowns.write_log("padded", PADDED)
    words = [*slowdowns.between(servers["middle"], servers["new"]), *slowdowns.log("padded")]
    found, is_met = reproduced("padded", words, keep)
    old, new = found["original_length"], len(found["statement"])
    figure = f"shrunk {old / new:.1f} times, from {old} characters to {new}"
    return judge(is_met and old >= SHRUNK * new, figure, f"{SHRUNK} times")


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("parts", nargs="*", default=["shapes", "causes", "padded"])
    parser.add_argument("--only", default="", help="these shapes")
    parser.add_argument("--keep", type=lambda name: Path(name).resolve(), help="the files here")
    slowdowns.add_servers(parser)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        servers, only = vars(asked), [*filter(None, asked.only.split(","))]
        (keep := asked.keep or Path(folder)).mkdir(exist_ok=True)
        parts = {
            "shapes": lambda: shapes(servers, only, keep),
            "causes": lambda: causes(servers, keep),
            "padded": lambda: padded(servers, keep),
        }
        slowdowns.write_inputs()
        return run_parts(parser, parts, asked.parts)


if __name__ == "__main__":
    sys.exit(main())
