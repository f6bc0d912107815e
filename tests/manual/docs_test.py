"""Runs what the README, the docs and --help show. docs/contributing.md lists the kinds of block."""

import re
import shlex
import shutil
import unittest
from collections.abc import Iterator
from pathlib import Path

from desk import PAGES, ROOT, Desk, fenced_blocks

RUN_BY_OTHER_TESTS = ["shell", "guests"]
OPENING = "fabric star hosts=4\nsm start on=host0\nexpect subnet up\n"
BAD_USAGE = 2


class Docs(Desk):
    def setUp(self) -> None:
        """Makes the files that the docs expect a reader to have."""
        super().setUp()
        self.do("weft", "sm", "--fabric", "fattree:radix=4", "--once", "--dump", ".")
        (self.folder / "fabric.topo").rename(self.folder / "cluster.topo")
        shutil.copy(ROOT / "examples/scenarios/lost-rep.weft", self.folder / "my.weft")
        (self.folder / "scenarios").symlink_to(ROOT / "scenarios")
        (self.folder / "opensm.conf").write_text("sweep_interval 5\n")
        self.do("weft", "run", "lost-rtu", "--trace", "run.trace")
        self.do("weft", "run", "my.weft", "--pcap", "run.pcap")
        shutil.copy(self.folder / "run.trace", self.folder / "other.trace")

    def check_hardware(self, text: str) -> None:
        """On the drop-in, so that no real port is touched. The peers that they need are missing."""
        for command in re.findall(r"\bweft ([^#\n]*--backend umad[^#\n]*)", text):
            result = self.attempt(
                "weft",
                "exec",
                "--fabric",
                "star:hosts=3",
                "--sm",
                "--on",
                "host1",
                "--",
                "timeout",
                "0.5",
                "weft",
                *shlex.split(command),
            )
            self.assertNotRegex(result.stdout, "See --help|cannot read")

    def check_session(self, text: str) -> None:
        for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", text, re.MULTILINE):
            printed = " ".join(self.attempt("bash", "-c", command).stdout.split())
            for line in shown.splitlines():
                self.assertIn(" ".join(line.split()), printed, command)

    def check_block(self, kind: str, name: str, text: str) -> None:
        if name and kind != "excerpt":
            (self.folder / name).write_text(text)
        if kind == "sh":
            self.do("bash", "-e", "-c", text)
        elif kind == "console":
            self.check_session(text)
        elif kind == "weft" and not name:
            needs_sm = "" if "sm start" in text else OPENING.partition("\n")[2]
            opening = "" if "fabric " in text else OPENING.partition("\n")[0] + "\n" + needs_sm
            (self.folder / "block.weft").write_text(opening + text)
            self.do("weft", "run", "block.weft")
        elif kind == "weft":
            self.assertNotEqual(self.attempt("weft", "run", name).returncode, BAD_USAGE)
        elif kind == "excerpt":
            source = " ".join((ROOT / name).read_text().split())
            for line in text.splitlines():
                self.assertIn(" ".join(line.split()), source)
        else:
            self.assertIn(kind, ["text", *RUN_BY_OTHER_TESTS], "a block must say what kind it is")

    def test_every_block(self) -> None:
        for page, kind, name, text in fenced_blocks():
            with self.subTest(page=page.name, block=text[:50]):
                self.check_block(kind, name, text)

    def test_every_link(self) -> None:
        for page in PAGES:
            for target, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
                with self.subTest(page=page.name, link=f"{target}#{anchor}"):
                    linked = page.parent / target if target else page
                    self.assertTrue(linked.exists())
                    if anchor:
                        self.assertIn(anchor, anchors_of(linked))

    def helps(self, *command: str) -> Iterator[tuple[tuple[str, ...], str]]:
        text = self.do("weft", *command, "--help")
        yield command, text
        for name in re.findall(r"^  ([a-z]+)  ", text.partition("Subcommands:")[2], re.MULTILINE):
            yield from self.helps(*command, name)

    def test_every_help_has_an_example_that_works_and_a_place_in_the_man_page(self) -> None:
        manual = (ROOT / "packaging/weft.1").read_text()
        for command, text in self.helps():
            with self.subTest(command=command):
                example = text.partition("Example:\n")[2].strip()
                self.assertTrue(example.startswith(" ".join(["weft", *command])), text)
                self.assertRegex(manual, rf'(?m)^\.B[IR] "{" .*".join(command)}')
                if "--backend" in example:
                    self.check_hardware(example)
                elif command == ("console",):
                    self.do("weft", "exec", "--fabric", "star:hosts=3", "--", *example.split())
                elif command == ("guest",):
                    self.assertIn(example, (ROOT / "docs/guest.md").read_text())
                elif command == ("serve",):
                    self.assertNotEqual(
                        self.attempt("timeout", "1", *example.split()).returncode, BAD_USAGE
                    )
                else:
                    self.do("bash", "-c", example)


def anchors_of(page: Path) -> list[str]:
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


if __name__ == "__main__":
    unittest.main()
