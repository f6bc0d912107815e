#!/usr/bin/env python3
"""Runs clang-tidy on the sources and headers under some folders.

Most of clang-tidy's time goes into the headers of the standard library, Abseil and GoogleTest.
So the sources of each CMake target are joined into one translation unit, which parses them once.
Versions before 22 also run every check on those headers, which takes three times as long.
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


@dataclass
class Unit:
    target: str
    flags: list[str]
    sources: list[Path] = field(default_factory=list)

    def size(self) -> int:
        return sum(source.stat().st_size for source in self.sources)


def find_units(build: Path, folders: list[Path]) -> list[Unit]:
    """Groups the sources under `folders` by target, largest first."""
    units: dict[str, Unit] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"]).resolve()
        if source.is_relative_to(build) or not any(map(source.is_relative_to, folders)):
            continue
        words = shlex.split(entry["command"])
        output = words.index("-o")
        target = next(part for part in Path(words[output + 1]).parts if part.endswith(".dir"))
        flags = words[1:output]
        unit = units.setdefault(target, Unit(target.removesuffix(".dir"), flags))
        unit.flags += [flag for flag in flags if flag.startswith("-D") and flag not in unit.flags]
        unit.sources.append(source)
    return sorted(units.values(), key=Unit.size, reverse=True)


def check(unit: Unit, folders: list[Path]) -> bool:
    """Prints the findings, and returns whether there were none."""
    ours = "^(" + "|".join(re.escape(str(folder)) for folder in folders) + ")(/|$)"
    with tempfile.NamedTemporaryFile("w", suffix=".cc") as joined:
        joined.writelines(f'#include "{source}"  // NOLINT\n' for source in unit.sources)
        joined.flush()
        result = subprocess.run(
            ["clang-tidy-22", "--quiet", f"--config-file={ROOT / '.clang-tidy'}",
             f"--header-filter={ours}", joined.name, "--", *unit.flags, "-w"],
            capture_output=True, text=True, errors="replace", check=False)
    passed = result.returncode == 0
    verdict = "clean" if passed else f"FAILED\n{result.stdout}{result.stderr}"
    print(f"clang-tidy {unit.target} ({len(unit.sources)} files): {verdict}", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("build", type=Path, help="a build folder of the lint preset")
    parser.add_argument("folders", type=Path, nargs="+")
    arguments = parser.parse_args()
    folders = [folder.resolve() for folder in arguments.folders]
    units = find_units(arguments.build.resolve(), folders)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = list(pool.map(lambda unit: check(unit, folders), units))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
