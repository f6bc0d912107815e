"""A temporary folder to work in, with the built weft on PATH."""

import os
import re
import subprocess
import tempfile
import unittest
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("WEFT_BUILD", ROOT / "build"))
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def fenced_blocks() -> Iterator[tuple[Path, str, str, str]]:
    """The page, kind, name and text of each."""
    for page in PAGES:
        for kind, name, text in re.findall(
            r"^```(\w*) ?(\S*)\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL
        ):
            yield page, kind, name, text


class Desk(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="weft-test-")))
        self.environment = {**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}"}
        # An SM would otherwise use this machine's /etc and /var.
        opensm = self.enterContext(tempfile.TemporaryDirectory(prefix="weft-test-"))
        for name in ("WEFT_OPENSM_DIR", "OSM_CACHE_DIR", "OSM_TMP_DIR"):
            self.environment[name] = opensm

    def attempt(self, *command: str | Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            cwd=self.folder,
            env=self.environment,
            text=True,
            check=False,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            timeout=500,
        )

    def do(self, *command: str | Path) -> str:
        """Returns all that it prints, and fails unless it succeeds."""
        result = self.attempt(*command)
        self.assertEqual(result.returncode, 0, f"{command}:\n{result.stdout[-4000:]}")
        return result.stdout
