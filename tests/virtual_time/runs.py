"""Runs `weft` on scenarios with programs."""
import json
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / 'examples/programs'
BUILD = Path(os.environ.get('WEFT_BUILD', ROOT / 'build')).resolve()
PROGRAMS = BUILD / 'test_programs'


def leave_for(scenario: str) -> list[str]:
    """The --allow flags for each command of the scenario."""
    commands = sorted(set(re.findall(r'run="([^ "]+)', scenario)))
    return [f'--allow={name}={PROGRAMS / name}' if (PROGRAMS / name).exists()
            else f'--allow={name}' for name in commands]


def mended(scenario: str) -> str:
    """The scenario of an example program, with the program's bug taken out."""
    return re.sub(r'run="([^"]*)"', r'run="\1 mended"', scenario)


def probe(case: str) -> str:
    """The start of a scenario in which the program p is that case of probe.cc."""
    return f'fabric pair\nprogram p on=host0 run="probe {case}"\n'


class ProgramTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def weft(self, *words: str, status: int = 0, typed: str = '') -> str:
        """Standard output and then standard error."""
        done = subprocess.run([str(BUILD / 'weft'), *words], cwd=self.folder, input=typed,
                              capture_output=True, text=True, errors='replace')
        self.assertEqual(done.returncode, status, (done.stdout + done.stderr)[-4000:])
        return done.stdout + done.stderr

    def play(self, scenario: str, *flags: str, status: int = 0, command: str = 'run',
             typed: str = '') -> str:
        (self.folder / 't.weft').write_text(scenario)
        return self.weft(command, 't.weft', *leave_for(scenario), *flags, status=status,
                         typed=typed)

    def repeats(self, scenario: str) -> Any:
        """Passes twice, with one digest. Returns the result."""
        results = json.loads(self.play(scenario, 't.weft', '--json'))['scenarios']
        self.assertEqual(results[0]['digest'], results[1]['digest'])
        return results[0]
