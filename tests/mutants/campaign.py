#!/usr/bin/env -S python3 -B
"""Makes mutants at random, and reports which of them the search and the tests kill.

docs/explore.md gives the method. Each verdict is added to OUT/results.jsonl at once, and the same
command goes on where an earlier one stopped. The checkout is never changed.
"""

import argparse
import hashlib
import json
import re
import resource
import shlex
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Iterable

from mutations import Mutation, mutations_of
from run import ROOT, MutantError, redirect, require

FOLDERS = ["cm/", "sm/", "mad/", "hca_model/"]
HARDWARE_ONLY = "mad/umad/"
MOST_MEMORY = 4 << 30
# A run that takes ten times as long as it should, and this much more, is taken to hang.
SPARE_SECONDS = 5


@dataclass
class Verdict:
    name: str
    place: str
    change: str
    built: bool = False
    visible: bool = False
    search: str = ""  # How the search killed it.
    tests: str = ""  # Which test killed it.

    def outcome(self) -> str:
        if self.search or self.tests:
            return "search" if self.search else "tests"
        return "SURVIVED" if self.visible else "unseen" if self.built else "invalid"

    def __str__(self) -> str:
        killer = f"  ({self.search or self.tests})" if self.search or self.tests else ""
        return f"{self.outcome():8} {self.name} {self.place}: {self.change}{killer}"


class MutantBuilder:
    """Links one changed file with the rest of an up-to-date Ninja build."""

    def __init__(self, folder: Path, cache: Path) -> None:
        self.folder = folder.resolve()
        self._cache = cache
        self._lock = threading.Lock()
        self._units: dict[Path, dict[str, str]] = {}  # The one that holds each source.
        for unit in json.loads(require(["ninja", "-t", "compdb"], self.folder, "no commands")):
            if " -c " not in unit["command"]:
                continue
            path = self.folder / unit["file"]
            is_unity = path.parent.name == "Unity"
            members = re.findall(r'#include "(.*)"', path.read_text()) if is_unity else [path]
            self._units.update((Path(member).resolve(), unit) for member in members)

    def compile(self, mutation: Mutation, folder: Path) -> list[Path]:
        """Returns the objects that must come first in a link."""
        source = ROOT / mutation.source
        copy = folder / source.name
        copy.write_text(mutation.apply(source.read_text()))
        unit = self._units[source]
        self._compile(unit, copy, folder / "mutant.o", "-O0", "-g0", "-fPIC")
        return [folder / "mutant.o", *self._neighbours(unit)]

    def link(self, program: str, objects: list[Path], folder: Path) -> Path:
        steps = require(["ninja", "-t", "commands", "-s", program], self.folder, "no link command")
        link = shlex.split(next(step for step in steps.split(" && ") if " -o " in step))
        link, _ = redirect(link, folder / program)
        # Of two definitions, the linker keeps the first.
        require([link[0], *map(str, objects), *link[1:], "-Wl,--allow-multiple-definition"],
                self.folder, "it does not link")
        return folder / program

    def _neighbours(self, unit: dict[str, str]) -> list[Path]:
        """Returns a unity object in which no file has inlined the functions of another."""
        if Path(unit["file"]).parent.name != "Unity":
            return []
        digest = hashlib.sha256((self.folder / unit["output"]).read_bytes()).hexdigest()
        cached = self._cache / f"{digest[:16]}.o"
        with self._lock:
            if not cached.exists():
                fresh = cached.with_suffix(".part.o")
                self._compile(unit, Path(unit["file"]), fresh, "-fPIC", "-fsemantic-interposition")
                fresh.rename(cached)
        return [cached]

    def _compile(self, unit: dict[str, str], source: Path, output: Path, *flags: str) -> None:
        command, _ = redirect(shlex.split(unit["command"]), output)
        command[command.index("-MF") + 1] = f"{output}.d"
        at = command.index("-c")
        # A defect may well leave something unused, hence no warnings.
        command[at:at + 2] = [*flags, "-w", "-c", str(source)]
        require(command, self.folder, "it does not compile")


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_limited(command: list[str], usual_seconds: float) -> subprocess.CompletedProcess[str]:
    limits = [f"--cpu={int(10 * usual_seconds) + SPARE_SECONDS}", f"--as={MOST_MEMORY}", "--core=0"]
    return subprocess.run(["prlimit", *limits, *command], cwd=ROOT, stdin=subprocess.DEVNULL,
                          capture_output=True, text=True, errors="replace", check=False)


class Judge:
    """Compares mutants with the sound build."""

    def __init__(self, builder: MutantBuilder, options: argparse.Namespace) -> None:
        self._builder = builder
        self._options = options
        self._sound = builder.folder / "weft"
        self._seconds: dict[str, float] = defaultdict(lambda: 60.0)  # What each stage should take.
        self._witnesses = range(options.first_seed, options.first_seed + options.witnesses)

        start = processor_seconds()
        failure, _, self._search_digest = self._search(self._sound, self._witnesses)
        per_seed = max(processor_seconds() - start, 0.001) / options.witnesses
        # A count of seeds, unlike a time, is fair on a busy machine and to an unoptimised file.
        seeds = max(int(options.search_seconds / per_seed), options.witnesses)
        self._later_seeds = range(self._witnesses.stop, options.first_seed + seeds)
        self._seconds["search"] = seeds * per_seed
        print(f"the search has {seeds} seeds, which take {seeds * per_seed:.1f} s", flush=True)

        start = processor_seconds()
        library_failure, self._library_digests = self._library(self._sound)
        self._seconds["library"] = processor_seconds() - start
        failure = failure or library_failure
        for program in options.tests:
            start = processor_seconds()
            failure = failure or self._test(builder.folder / program)
            self._seconds[program] = processor_seconds() - start
        if failure:
            raise MutantError(f"the build fails with no mutant: {failure}")

    def judge(self, mutation: Mutation) -> Verdict:
        change = mutation.describe((ROOT / mutation.source).read_text())
        verdict = Verdict(mutation.name, f"{mutation.source}:{mutation.line}", change)
        with tempfile.TemporaryDirectory(prefix="weft-mutant-") as name:
            try:
                objects = self._builder.compile(mutation, Path(name))
                weft = self._builder.link("weft", objects, Path(name))
            except MutantError:
                return verdict
            verdict.built = True
            self._try(weft, objects, verdict)
        return verdict

    def _try(self, weft: Path, objects: list[Path], verdict: Verdict) -> None:
        """Takes the cheap stages first, and stops as soon as the search has killed the mutant."""
        verdict.search, _, digest = self._search(weft, self._witnesses)
        verdict.visible = digest != self._search_digest or bool(verdict.search)
        if verdict.search and not self._options.test_all:
            return
        verdict.tests, digests = self._library(weft)
        verdict.visible |= digests != self._library_digests
        if verdict.visible and not verdict.search:
            verdict.search = self._search_on(weft)
        if verdict.search and not self._options.test_all:
            return
        for program in self._options.tests:
            verdict.tests = verdict.tests or self._test(
                self._builder.link(program, objects, weft.parent))
        if verdict.tests and not verdict.visible:
            verdict.visible = True
            verdict.search = self._search_on(weft)

    def _search(self, weft: Path, seeds: range) -> tuple[str, int | None, str]:
        """Returns the first failure, its seed if it has one, and the digest of the runs."""
        result = run_limited(
            [str(weft), "explore", f"--seeds={seeds[0]}:{seeds[-1]}", "--first", "--no-shrink",
             "--json", f"--run-limit={SPARE_SECONDS}s",
             *(["--digest"] if seeds == self._witnesses else [])], self._seconds["search"])
        if result.returncode not in (0, 1) or not result.stdout:
            return f"weft explore ends with status {result.returncode}", None, ""
        summary = json.loads(result.stdout)
        if not summary["findings"]:
            return "", None, summary.get("digest", "")
        first = min(summary["findings"], key=lambda finding: int(finding["seed"]))
        return f"seed {first['seed']}: {first['cause']}", first["seed"], ""

    def _search_on(self, weft: Path) -> str:
        """Tries the rest of the seeds. One that the sound build fails too kills nothing."""
        seeds = self._later_seeds
        while seeds:
            failure, seed, _ = self._search(weft, seeds)
            if seed is None or not self._search(self._sound, range(seed, seed + 1))[0]:
                return failure
            seeds = range(seed + 1, seeds.stop)
        return ""

    def _library(self, weft: Path) -> tuple[str, list[str]]:
        """Returns the first scenario that fails, and the digest of each."""
        result = run_limited([str(weft), "run", "scenarios/library", "--json"],
                             self._seconds["library"])
        if result.returncode not in (0, 1) or not result.stdout:
            return f"weft run ends with status {result.returncode}", []
        scenarios = json.loads(result.stdout)["scenarios"]
        failed = next((one["file"] for one in scenarios if not one["passed"]), "")
        return failed, [one["digest"] for one in scenarios]

    def _test(self, program: Path) -> str:
        """Returns the first test that fails."""
        result = run_limited([str(program), "--gtest_fail_fast"], self._seconds[program.name])
        if result.returncode == 0:
            return ""
        return " ".join([program.name, *re.findall(r"\[ RUN +\] (\S+)", result.stdout)[-1:]])


def draw(prefixes: list[str], seed: int) -> list[Mutation]:
    """Returns all mutations in a random order, which changes little when the code does."""
    sources = [str(path.relative_to(ROOT)) for folder in FOLDERS
               for path in (ROOT / folder).rglob("*.cc")]
    found = [mutation for source in sources
             if source.startswith(tuple(prefixes)) and not source.startswith(HARDWARE_ONLY)
             for mutation in mutations_of(source, (ROOT / source).read_text())]
    return sorted(found, key=lambda one: hashlib.sha256(f"{seed} {one.name}".encode()).digest())


def print_report(verdicts: Iterable[Verdict]) -> None:
    built = sorted((one for one in verdicts if one.built), key=lambda one: one.place)
    print("\nWhat the search misses:")
    for verdict in built:
        if verdict.visible and not verdict.search:
            print(verdict)
    print("\n             mutants visible  search  share  tests neither")
    for prefix in [*FOLDERS, ""]:
        own = [one for one in built if one.place.startswith(prefix)]
        visible = [one for one in own if one.visible]
        killed = sum(bool(one.search) for one in visible)
        if visible:
            print(f"{prefix or 'all':12}{len(own):8}{len(visible):8}{killed:8}"
                  f"{killed / len(visible):7.0%}{sum(bool(one.tests) for one in visible):7}"
                  f"{sum(one.outcome() == 'SURVIVED' for one in visible):8}")


class Campaign:
    """Hands out mutations in their order, until enough have been built or the time is up."""

    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options
        self._deadline = time.monotonic() + 60 * options.minutes
        self._interrupted = False
        self._lock = threading.Lock()
        self._results = options.out / "results.jsonl"
        lines = self._results.read_text().splitlines() if self._results.exists() else []
        known = {one["name"]: Verdict(**one) for one in map(json.loads, lines)}
        drawn = draw(options.only, options.seed)
        self.verdicts = {one.name: known[one.name] for one in drawn if one.name in known}
        if options.again:
            self.verdicts = {name: one for name, one in self.verdicts.items()
                             if one.search or not one.visible}
        if options.mutant:
            drawn = [one for one in drawn if one.name in options.mutant]
            self.verdicts = {}
        self._waiting = [one for one in reversed(drawn) if one.name not in self.verdicts]
        self._wanted: int = options.count - sum(one.built for one in self.verdicts.values())

    def has_work(self) -> bool:
        has_time = time.monotonic() < self._deadline and not self._interrupted
        return has_time and self._wanted > 0 and bool(self._waiting)

    def stop(self) -> None:
        self._interrupted = True

    def work(self, judge: Judge) -> None:
        while True:
            with self._lock:
                if not self.has_work():
                    return
                mutation = self._waiting.pop()
                self._wanted -= 1
            verdict = judge.judge(mutation)
            with self._lock:
                if self._interrupted:
                    return  # The interrupt has reached its processes too, so this says nothing.
                self._wanted += not verdict.built
                self.verdicts[verdict.name] = verdict
                with self._results.open("a") as results:
                    results.write(json.dumps(asdict(verdict)) + "\n")
                print(verdict, flush=True)


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("build", type=Path, help="an optimised build folder with no sanitizer, such as build")
    add("--out", type=Path, help="for results and cached objects (default: BUILD/mutants)")
    add("--count", type=int, default=200, help="how many mutants, with those in OUT (default: 200)")
    add("--minutes", type=float, default=float("inf"), help="begin no mutant after this long")
    add("--seed", type=int, default=1, help="chooses the mutants (default: 1)")
    add("--only", nargs="+", default=FOLDERS, metavar="PREFIX", help="such as cm/ or sm/sa/")
    add("--mutant", nargs="+", metavar="NAME", help="try just these, anew")
    add("--again", action="store_true", help="try anew what the search has missed")
    add("--search-seconds", type=float, default=20, help="for each mutant (default: 20)")
    add("--witnesses", type=int, default=1000, help="seeds to compare digests on (default: 1000)")
    add("--first-seed", type=int, default=1, help="of the search (default: 1)")
    add("--tests", nargs="+", default=[], metavar="PROGRAM", help="such as cm_test or sm_test")
    add("--test-all", action="store_true", help="also test what the search has killed")
    add("--jobs", type=int, default=1)
    options = parser.parse_args()
    if options.witnesses < 1 or options.jobs < 1:
        parser.error("--witnesses and --jobs must be at least 1")
    options.out = (options.out or options.build / "mutants").resolve()
    return options


def main() -> int:
    options = read_options()
    campaign = Campaign(options)
    if campaign.has_work():
        update = ["ninja", "--quiet", f"-j{options.jobs}", "weft", *options.tests]
        if subprocess.run(update, cwd=options.build, check=False).returncode != 0:
            return 1
        options.out.mkdir(parents=True, exist_ok=True)
        judge = Judge(MutantBuilder(options.build, options.out), options)
        with ThreadPoolExecutor(options.jobs) as pool:
            try:
                list(pool.map(campaign.work, [judge] * options.jobs))
            finally:
                campaign.stop()
    print_report(campaign.verdicts.values())
    return 0 if campaign.verdicts else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except MutantError as problem:
        sys.exit(f"{sys.argv[0]}: {problem}")
    except KeyboardInterrupt:
        sys.exit("interrupted; the same command goes on from here")
