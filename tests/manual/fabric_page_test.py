"""The page of `weft check --html`, in Chromium."""
# Debian's Selenium is only partly typed.
# mypy: allow-untyped-calls

import json
import unittest
from typing import Any

from browser import Browser
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.remote.webelement import WebElement

WIDTHS = (1400, 520)
ODD_NAME = "</script><img src=x onerror=document.title=7331>"

# Pairs of nodes or of labels that cover each other, and shapes that stick out of the picture.
CLASHES = """
const frame = byId("picture").getBoundingClientRect();
let clashes = 0;
for (const kind of ["#nodes .node", "#labels text"]) {
  const boxes = [...document.querySelectorAll(kind)].map((each) => each.getBoundingClientRect());
  boxes.forEach((a, i) => {
    clashes += a.top < frame.top || a.bottom > frame.bottom || a.width < 5 || a.height < 5;
    clashes += a.left < frame.left || a.right > frame.right;
    clashes += boxes.slice(0, i).filter((b) =>
      Math.min(a.right, b.right) - Math.max(a.left, b.left) > 2 &&
      Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 2).length;
  });
}
return clashes;
"""


class FabricPage(Browser):
    def open(self, *arguments: str, width: int = WIDTHS[0]) -> Any:
        """Returns the report of the same check."""
        printed = self.attempt("weft", "check", *arguments, "--json", "--html", "f.html").stdout
        self.show(width)
        return json.loads(printed)

    def show(self, width: int) -> None:
        self.browser.set_window_size(width, 1000)
        self.browser.get("about:blank")
        self.browser.get((self.folder / "f.html").as_uri())

    def node(self, name: str) -> WebElement:
        return self.all(f'[data-name="{name}"]')[0]

    def names(self, selector: str) -> list[str]:
        return sorted(each.get_attribute("data-name") for each in self.all(f"#nodes {selector}"))

    def point_at(self, name: str) -> None:
        self.browser.execute_script(
            "arguments[0].scrollIntoView({block: 'center', inline: 'center'})", self.node(name)
        )
        ActionChains(self.browser, duration=0).move_to_element(self.node(name)).perform()

    def press(self, *keys: str) -> None:
        ActionChains(self.browser).send_keys(*keys).perform()

    def assert_readable(self) -> None:
        self.assertEqual(self.browser.execute_script(CLASHES), 0)
        page = "document.documentElement"
        self.assertEqual(
            self.browser.execute_script(f"return {page}.scrollWidth - {page}.clientWidth"), 0
        )

    def test_the_mouse_shows_names_ports_and_loads(self) -> None:
        self.open("fattree:radix=4", "--lose", "leaf1-0:3")
        for width in WIDTHS:
            self.show(width)
            self.assert_readable()
            heights = [self.node(name).rect["y"] for name in ("core3", "spine0-1", "leaf2-0")]
            self.assertTrue(heights[0] < heights[1] < heights[2] < self.node("host8").rect["y"])
            self.assertEqual(len(self.all("#marks .lost")), 1)
            self.assertEqual(len(self.all("#cables .load5")), 1)
            self.assertIn("28 routes\nlost cable", self.text("#legend span"))
            self.point_at("host9")
            self.assertEqual(self.text("#tip"), "host9\non leaf2-0")
            self.node("leaf1-0").click()
            self.assertIn("3 spine1-0:1 lost\n4 spine1-1:1 4xQDR 28 28", self.text("#details"))
            self.all("#details button")[0].click()
            self.assertEqual(self.text("#details h3"), "host4")
            self.browser.refresh()
            self.assertEqual(self.text("#details h3"), "host4")

    def test_the_keyboard_reaches_nodes_and_losses(self) -> None:
        self.open("fattree:radix=4", "--lose-each", "switch", "--compare-engines")
        for width in WIDTHS:
            self.show(width)
            self.assertIn("minhop 1 0 no 24 0.667 6", self.text("#engines"))
            self.press(Keys.TAB, Keys.TAB, Keys.TAB)
            for key, name in (
                (Keys.DOWN, "core0"),
                (Keys.DOWN, "spine0-0"),
                (Keys.DOWN, "leaf0-0"),
                (Keys.RIGHT, "leaf0-1"),
                (Keys.DOWN, "host2"),
                (Keys.RIGHT, "host3"),
                (Keys.UP, "leaf0-1"),
            ):
                self.press(key)
                self.assertEqual(self.text("#details h3"), name)
                self.assertIn(name, self.text("#tip"))
            self.press(Keys.ESCAPE)
            self.assertEqual(self.all("#details h3"), [])
            self.all("#losses button")[1].send_keys(Keys.ENTER)
            self.browser.refresh()
            self.assertEqual(self.names(".lost"), ["leaf0-1"])
            self.assertEqual(self.names(".cut-off"), ["host2", "host3"])
            self.assertIn("58 pairs unreachable", self.text("#findings"))

    def test_a_torus_shows_its_credit_loop(self) -> None:
        report = self.open("torus:dims=6x6", "--routing", "minhop")
        loop = report["credit_loops"][0]
        for width in WIDTHS:
            self.show(width)
            self.assert_readable()
            self.assertEqual(self.text("#verdict"), "FAIL")
            self.assertIn(loop, self.text("#findings"))
            self.assertEqual(len(self.all("#marks .looping")), loop.count(">"))
            self.assertEqual(len(self.all("#cables .cable")), 72)
            self.point_at("switch21")
            self.assertEqual(self.text("#tip"), "switch21")
            self.assertEqual(len(self.all("#focus .cable")), 4)
            self.node("switch0").click()
            self.press(Keys.UP)
            self.assertRegex(self.text("#details h3"), "^switch(1|5|6|30)$")

    def test_a_thousand_hosts_stay_apart_and_can_be_found(self) -> None:
        self.open("fattree:radix=16")
        for width in WIDTHS:
            self.show(width)
            self.assertEqual(len(self.all("#nodes .node")), 1024 + 320)
            self.assert_readable()
            self.all("#find")[0].send_keys("host102", Keys.ENTER)
            self.assertEqual(self.text("#found"), "2 of 5; Enter shows the next")
            self.assertEqual(self.text("#details h3"), "host1020")
            self.all("#zoom-in")[0].click()
            self.assertEqual(len(self.all("#labels text")), 320)
            self.assertTrue(0 < self.node("host1020").rect["x"] < width)
            self.all("#find")[0].send_keys("x")
            self.assertEqual(self.text("#found"), "No node has that name or GUID")

    def test_what_is_gone_slow_or_alone_is_marked_and_names_stay_text(self) -> None:
        def write(name: str, extra_port: str, extra_node: str) -> None:
            (self.folder / name).write_text(
                f'Switch 4 "a"\n[1] "h"[1]\n[2] "{ODD_NAME}"[1] # 1xSDR\n{extra_port}\n'
                f'Switch 4 "{ODD_NAME}"\n[1] "a"[2]\n[2] "i"[1]\n\n'
                f'Hca 1 "h"\n[1] "a"[1]\n\nHca 1 "i"\n[1] "{ODD_NAME}"[2]\n\n{extra_node}'
            )

        write("old.net", '[3] "j"[1]\n', 'Hca 1 "j"\n[1] "a"[3]\n')
        write("new.net", "", "")
        self.open("new.net", "--against", "old.net")
        self.assertEqual(self.names(".lost"), ["j"])
        self.assertEqual(len(self.all("#marks .slow")), 1)
        self.assertEqual(len(self.all("#halos .halo")), 1)
        self.point_at(ODD_NAME)
        self.node(ODD_NAME).click()
        for part in ("#details", "#findings"):
            self.assertIn(ODD_NAME, self.text(part))
        self.assertEqual(self.all("img"), [])
        self.assertEqual(self.browser.title, "PASS new.net \u2013 Weft")

    def test_fabrics_of_one_level(self) -> None:
        for fabric, count in (("pair:ports=2", 2), ("star:hosts=40,ports=2", 41)):
            self.open(fabric)
            self.assertEqual(len(self.all("#nodes .node")), count)
            self.assert_readable()


if __name__ == "__main__":
    unittest.main()
