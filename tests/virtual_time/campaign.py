#!/usr/bin/env python3
"""What the tests of virtual time do briefly, at length. WEFT_BUILD names the build folder."""
import argparse
import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from runs import BUILD, EXAMPLES, leave_for, mended
from search_test import BUGS
from stock_test import PAIRS

SEARCHED = ['opensm-stop', 'opensm-handover', 'rping', 'fi_pingpong']


def weft(command: str, scenario: str, *flags: str) -> tuple[Any, float]:
    """Its JSON, and the processor seconds that it and its programs took."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / 'campaign.weft'
        path.write_text(scenario)
        done = subprocess.run([str(BUILD / 'weft'), command, str(path), '--json',
                               *leave_for(scenario), *flags], capture_output=True, text=True)
    if done.returncode > 1:
        sys.exit(done.stderr)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return json.loads(done.stdout), sum(after[:2]) - sum(before[:2])


def example(name: str) -> str:
    return (EXAMPLES / f'{name}.weft').read_text()


def repeat(options: argparse.Namespace) -> bool:
    holds = True
    for name in options.only or ['opensm-handover', *PAIRS]:
        runs = [weft('run', example(name))[0]['scenarios'][0] for _ in range(options.runs)]
        digests = {run['digest'] for run in runs}
        holds &= len(digests) == 1 and all(run['passed'] for run in runs)
        print(f'{name}: {len(digests)} digest(s) in {len(runs)} runs', flush=True)
    return holds


def bugs(options: argparse.Namespace) -> bool:
    holds = True
    for name in options.only or BUGS:
        found, seconds = weft('explore', example(name), '--time=60s', '--first', '--no-shrink')
        clean, _ = weft('explore', mended(example(name)), f'--seeds=1:{options.seeds}')
        holds &= bool(found['findings']) and not clean['findings']
        print(f'{name}: {found["failures"]} failure(s) in {found["runs"]} runs and {seconds:.1f} s;'
              f' mended, {clean["failures"]} in {clean["runs"]}', flush=True)
    return holds


def search(options: argparse.Namespace) -> bool:
    for name in options.only or SEARCHED:
        found, seconds = weft('explore', example(name), f'--time={options.time}',
                              f'--out={BUILD}/findings/{name}')
        print(f'{name}: {found["runs"]} runs in {seconds:.0f} s; {len(found["findings"])} '
              f'finding(s), in {BUILD}/findings/{name}', flush=True)
    return True


def main() -> int:
    parts = {part.__name__: part for part in (repeat, bugs, search)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('part', choices=parts)
    parser.add_argument('only', nargs='*', help='scenarios of examples/programs')
    parser.add_argument('--runs', type=int, default=100, help='for repeat')
    parser.add_argument('--seeds', type=int, default=2000, help='for each mended program')
    parser.add_argument('--time', default='3600s', help='for each search')
    options = parser.parse_args()
    return 0 if parts[options.part](options) else 1


if __name__ == '__main__':
    sys.exit(main())
