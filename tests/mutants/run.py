#!/usr/bin/env python3
"""Puts known defects back, one at a time, and checks that a scenario catches each.

A mutant is NAME.patch in this folder:

    Scenario: scenarios/library/lost-rtu.weft
    Expect: text that the failure must contain (this line may be repeated)
    Why: text that its chain of causes must contain (optional, and may be repeated)
    A sentence that says what the defect is.

    (a unified diff of .cc files, as `git diff` writes it)

Only the patched files are compiled, from copies, and linked with the rest of an existing build.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
TIME_LIMIT_SECONDS = 600
SHOWN_LINES = 40
BAD_INPUT_STATUS = 2


class MutantError(Exception):
    """Why a mutant proves nothing."""

    def __init__(self, reason: str, output: str = "") -> None:
        super().__init__("\n    ".join([reason, *output.splitlines()[-SHOWN_LINES:]]))


@dataclass(frozen=True)
class Mutant:
    patch: Path
    scenario: str
    expected: list[str]
    causes: list[str]
    sources: list[str]

    @staticmethod
    def read(patch: Path) -> "Mutant":
        if not patch.is_file():
            raise MutantError(f"there is no {patch}")
        text = patch.read_text()

        def values(prefix: str) -> list[str]:
            return re.findall(rf"^{prefix}(\S[^\t\n]*)", text, re.MULTILINE)

        scenarios, expected = values("Scenario: +"), values("Expect: +")
        sources = values(r"\+\+\+ b/")
        if len(scenarios) != 1 or not expected:
            raise MutantError("it needs one 'Scenario:' line and an 'Expect:' line")
        if not sources or not all(source.endswith(".cc") for source in sources):
            raise MutantError("it must patch .cc files and no others, named as in '+++ b/cm/x.cc'")
        return Mutant(patch, scenarios[0], expected, values("Why: +"), sources)


def run(command: list[str], folder: Path) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT, text=True, errors="replace", timeout=TIME_LIMIT_SECONDS,
            check=False)
    except subprocess.TimeoutExpired as error:
        raise MutantError(f"{command[0]} did not end in {TIME_LIMIT_SECONDS} s") from error


def require(command: list[str], folder: Path, failure: str) -> str:
    result = run(command, folder)
    if result.returncode != 0:
        raise MutantError(failure, result.stdout)
    return result.stdout


def redirect(command: list[str], output: Path) -> tuple[list[str], str]:
    """Returns a compiler's command with another output, and the output that it had."""
    at = command.index("-o") + 1
    return [*command[:at], str(output), *command[at + 1:]], command[at]


class Build:
    """An up-to-date Ninja build of weft, and the commands that made it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.weft = self.folder / "weft"
        entries = json.loads((self.folder / "compile_commands.json").read_text())
        self._compile = {Path(e["file"]).resolve(): shlex.split(e["command"]) for e in entries}
        link = require(["ninja", "-t", "commands", "-s", "weft"], self.folder, "no link command")
        self._link = shlex.split(next(step for step in link.split(" && ") if " -o " in step))

    def mutate(self, mutant: Mutant, output: Path, *flags: str) -> None:
        """Makes `output` a weft that has the defect, with more `flags` for the compiler."""
        with tempfile.TemporaryDirectory(prefix="weft-mutant-") as name:
            copy = Path(name)
            for source in mutant.sources:
                if ROOT / source not in self._compile:
                    raise MutantError(f"{self.folder} does not compile {source} by itself")
                (copy / source).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / source, copy / source)
            require(["patch", "-p1", "--batch", "--forward", f"--input={mutant.patch}"], copy,
                    "the patch no longer applies")
            link, _ = redirect(self._link, output)
            for source in mutant.sources:
                mutated = copy / f"{source}.o"
                original = self._compile_copy(source, copy, mutated, *flags)
                # Placed first, it leaves the linker no reason to take the original from a library.
                link = [link[0], str(mutated), *(word for word in link[1:] if word != original)]
            require(link, self.folder, "it does not link")

    def _compile_copy(self, source: str, copy: Path, output: Path, *flags: str) -> str:
        """Returns the object file that `output` stands in for."""
        command, original = redirect(self._compile[ROOT / source], output)
        command[command.index("-c") + 1] = str(copy / source)
        # A defect may well leave something unused, hence no warnings.
        command += [*flags, "-w", f"-ffile-prefix-map={copy}/="]
        require(command, self.folder, "it does not compile")
        return original


def judge(build: Build, mutant: Mutant) -> None:
    """Returns if the scenario passes without the defect, and fails as expected with it."""
    sound = require([str(build.weft), "run", mutant.scenario], ROOT,
                    f"{mutant.scenario} fails without the defect")
    if all(text in sound for text in mutant.expected):
        raise MutantError("a run without the defect prints the expected text too")
    with tempfile.TemporaryDirectory(prefix="weft-mutant-") as name:
        weft = Path(name) / "weft"
        build.mutate(mutant, weft, "-O0")  # It runs one short scenario.
        result = run([str(weft), "run", mutant.scenario], ROOT)
    if result.returncode == 0:
        raise MutantError(f"{mutant.scenario} passes in spite of the defect")
    if result.returncode == BAD_INPUT_STATUS:
        raise MutantError(f"{mutant.scenario} was refused", result.stdout)
    for text in mutant.expected:
        if text not in result.stdout:
            raise MutantError(f"{mutant.scenario} fails, but without '{text}'", result.stdout)
    for text in mutant.causes:
        if text not in result.stdout.partition("\n  why:\n")[2]:
            raise MutantError(f"the chain of causes lacks '{text}'", result.stdout)


def is_caught(build: Build, patch: Path) -> bool:
    try:
        judge(build, Mutant.read(patch))
    except MutantError as error:
        print(f"ERROR   {patch.stem}: {error}", flush=True)
        return False
    print(f"caught  {patch.stem}", flush=True)
    return True


def find_patches(names: list[str]) -> list[Path]:
    named = [Path(n).resolve() if n.endswith(".patch") else HERE / f"{n}.patch" for n in names]
    return named or sorted(HERE.glob("*.patch"))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--output", type=Path, help="only build one mutant's weft, as this file")
    parser.add_argument("build", type=Path, help="a build folder, such as build/sanitize")
    parser.add_argument("names", nargs="*", help="mutants, or paths of patches (default: all)")
    arguments = parser.parse_args()
    patches = find_patches(arguments.names)
    if not patches:
        parser.error(f"{HERE} holds no mutants")
    if arguments.output and len(arguments.names) != 1:
        parser.error("--output takes one mutant")

    update = ["ninja", "--quiet", f"-j{arguments.jobs}", "-C", str(arguments.build), "weft"]
    if subprocess.run(update, check=False).returncode != 0:
        return 1
    build = Build(arguments.build)
    if arguments.output:
        build.mutate(Mutant.read(patches[0]), arguments.output.resolve())
        return 0
    with ThreadPoolExecutor(arguments.jobs) as pool:
        caught = sum(pool.map(lambda patch: is_caught(build, patch), patches))
    print(f"mutants: {caught} passed, {len(patches) - caught} failed")
    return 0 if caught == len(patches) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except MutantError as failure:
        sys.exit(f"{sys.argv[0]}: {failure}")
