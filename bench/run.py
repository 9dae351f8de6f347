"""Time orthofit beside its peers, at one thread and at all of them. Print a table; write JSON.

Each topic has a module in `suites`, with a generator `cases`. Each thread count runs in a process
of its own, because the peers read theirs at import.
"""

import argparse
import importlib
import json
import os
import platform
import subprocess
import sys
from pathlib import Path
from typing import Any

import orthofit
from harness import measure

HERE = Path(__file__).resolve().parent
SUITES = sorted(path.stem for path in (HERE / "suites").glob("[a-z]*.py"))
THREAD_VARIABLES = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"
Record = dict[str, Any]


def run_in_process(suite: str, threads: int, match: str) -> list[Record]:
    # A forced OpenBLAS kernel would slow the peers.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    environment |= dict.fromkeys(THREAD_VARIABLES, str(threads))
    if environment.get("ORTHOFIT_ISA") == "avx2":  # as on a processor that has no more
        environment |= {"OPENBLAS_CORETYPE": "Haswell", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}
    command = [sys.executable, __file__, suite, "--worker", "--match", match]
    output = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout
    return [record | {"suite": suite, "threads": threads} for record in json.loads(output)]


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.3g} s"
    if seconds >= 1e-3:
        return f"{seconds / 1e-3:.3g} ms"
    return f"{seconds / 1e-6:.3g} µs"


def timing(record: Record, ours: Record) -> str:
    seconds, samples, limit = record["seconds"], record["samples"], record["limit_seconds"]
    if record is not ours:
        return f"{duration(seconds)}, {seconds / ours['seconds']:.1f}×"
    if limit:
        return f"{duration(seconds)} ({limit / seconds:.0%} of the limit)"
    return duration(seconds) + (f" ({1e9 * seconds / samples:.0f} ns a sample)" if samples else "")


def table(records: list[Record], counts: list[int]) -> str:
    """Markdown. A ratio is the peer's time over orthofit's."""
    by_key = {(r["case"], r["solver"], r["threads"]): r for r in records}
    threads = ["1 thread" if n == 1 else f"{n} threads" for n in counts]
    header = ["Case", "Solver", *threads, "Error", "Memory"]
    lines = [header, ["---"] * len(header)]
    for record in (r for r in records if r["threads"] == counts[0]):
        case, solver = record["case"], record["solver"]
        times = [timing(by_key[case, solver, n], by_key[case, "orthofit", n]) for n in counts]
        error, memory = f"{record['error']:.1g}", f"{record['peak_bytes'] / 1e6:.0f} MB"
        lines.append([case if solver == "orthofit" else "", solver, *times, error, memory])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=SUITES, help=f"from {', '.join(SUITES)}")
    parser.add_argument("--match", default="", help="only the cases whose name contains this")
    parser.add_argument("--json", type=Path, default=HERE.parent / "build" / "bench.json")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        cases = importlib.import_module(f"suites.{options.suites[0]}").cases()
        print(json.dumps([r for c in cases if options.match in c.name for r in measure(c)]))
        return

    counts, records = sorted({1, orthofit.get_threads()}), []
    for suite in options.suites:
        found = [r for n in counts for r in run_in_process(suite, n, options.match)]
        print(f"\n### {suite}\n\n{table(found, counts)}", flush=True)
        records += found
    report = {"platform": platform.platform(), "build": orthofit.build_info(), "records": records}
    options.json.write_text(json.dumps(report, indent=1))
    print(f"\nOn {orthofit.build_info()['isa']}. Written to {options.json}")


if __name__ == "__main__":
    main()
