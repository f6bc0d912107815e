"""The page of --html, in Chromium."""
# Debian's Selenium is only partly typed.
# mypy: allow-untyped-calls

import unittest

from browser import Browser
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.remote.webelement import WebElement

HOSTILE = "</script><img src=x onerror=document.title=7331>"
FAILING = """fabric star hosts=3
sm start on=host0
expect subnet up
listen server on=host2 service=0x51
drop RTU
connect client on=host1 to=host2 service=0x51
sleep 1s
link down host1:1
expect event server.0 ESTABLISHED
"""
TORUS = """fabric torus dims=4x4
sm start on=host0
expect subnet up
listen server on=host5 service=1
connect a on=host1 to=host5 service=1
connect b on=host2 to=host5 service=1
connect c on=host9 to=host5 service=1
connect d on=host12 to=host5 service=1
connect e on=host14 to=host5 service=1
sleep 1s
poweroff switch5
post a bytes=64 as=write
expect completion write within=30s
"""
WIDTHS = (900, 1400)


class Page(Browser):
    def open(self, scenario: str) -> str:
        (self.folder / "s.weft").write_text(scenario)
        printed = self.attempt(
            "weft", "run", "-q", "s.weft", "--html", "s.html", "--trace", "s.trace"
        ).stdout
        self.browser.get((self.folder / "s.html").as_uri())
        return printed

    def click_row(self, text: str) -> None:
        next(row for row in self.all(".row") if text in row.text).click()

    def press(self, *keys: str) -> None:
        self.browser.switch_to.active_element.send_keys(*keys)

    def resize(self, width: int) -> None:
        self.browser.set_window_size(width, 1000)
        self.addCleanup(self.browser.set_window_size, WIDTHS[-1], 1000)
        self.browser.refresh()

    def box(self, found: WebElement) -> dict[str, float]:
        box: dict[str, float] = self.browser.execute_script(
            "return arguments[0].getBoundingClientRect().toJSON()", found
        )
        return box

    def assert_chosen_is_in_view(self) -> None:
        row, view = self.box(self.all(".row.chosen")[0]), self.box(self.all("#scroller")[0])
        self.assertTrue(view["top"] < row["top"] and row["bottom"] <= view["bottom"])

    def test_events_stay_under_their_node_and_leave_room_for_text(self) -> None:
        self.open(TORUS)
        for width in WIDTHS:
            self.resize(width)
            row = next(r for r in self.all(".row") if "sm: trap 128" in r.text)
            self.assertEqual(len(self.all("#lanes span")), 7)
            view = self.box(self.all("#scroller")[0])
            text = self.box(row.find_element(By.CLASS_NAME, "what"))
            self.assertGreater(view["right"] - text["left"], 400)
            for left in (0, 60):
                self.browser.execute_script(f"byId('scroller').scrollLeft = {left}")
                heading = self.box(self.all("#lanes span[title=host0]")[0])
                mark = self.box(row.find_element(By.CLASS_NAME, "mark"))
                self.assertEqual(heading["left"], view["left"] + 100 - left)
                self.assertAlmostEqual(
                    heading["left"] + heading["right"], mark["left"] + mark["right"], delta=2
                )

    def test_the_address_holds_the_event_and_the_filters(self) -> None:
        self.open(FAILING)
        failure = self.text("#chosen")
        self.all("#search")[0].send_keys("max_cm_retries=15")
        self.click_row("REQ local_comm_id")
        address, chosen = self.browser.current_url, self.text("#chosen")
        self.browser.back()
        self.assertEqual(self.text("#chosen"), failure)
        self.browser.get("about:blank")
        self.browser.get(address)
        self.assertEqual(self.text("#chosen"), chosen)
        self.assertEqual(len(self.all(".row")), 1)
        self.assertIn(f"{len(self.all('#fields tr'))} fields follow", self.text("#fields-note"))

    def test_filters_keep_the_chosen_event_in_view_and_say_why_nothing_matches(self) -> None:
        self.open(TORUS)
        for width in WIDTHS:
            self.resize(width)
            failure = self.text("#chosen")
            self.all("#show-routine")[0].click()
            self.assert_chosen_is_in_view()
            self.all("#node")[0].send_keys("nobody")
            self.assertIn("no node has that name", self.text("#empty"))
            self.all("#clear")[0].click()
            self.assertEqual(self.text("#empty"), "")
            self.assert_chosen_is_in_view()
            self.all("#search")[0].send_keys("REP local_qpn")
            self.click_row("REP local_comm_id")
            self.all("#failure")[0].click()
            self.assertEqual(self.text("#chosen"), failure)
            self.assert_chosen_is_in_view()

    def test_the_keyboard_moves_through_events_and_follows_causes(self) -> None:
        self.open(TORUS)
        for width in WIDTHS:
            self.resize(width)
            self.all("#clear")[0].send_keys(Keys.TAB)
            self.press(Keys.HOME)
            self.assertIn("sm start", self.text("#chosen"))
            self.press(Keys.DOWN, Keys.DOWN, Keys.UP)
            self.assertIn("DISCOVERING (start)", self.text("#chosen"))
            self.press(Keys.END)
            self.assert_chosen_is_in_view()
            self.all("#to-failure")[0].send_keys(Keys.ENTER)
            for _ in range(20):
                self.press(Keys.TAB)
                if self.all("#causes :focus"):
                    break
            self.press(Keys.ENTER)
            self.assertIn("poweroff switch5", self.text("#chosen"))
            self.assertEqual(self.text("#off"), "Off: switch5")
            self.assertIn("43 ACTIVE, 5 DOWN", self.text("#links"))

    def test_a_trace_that_is_cut_short_has_no_verdict(self) -> None:
        self.open(TORUS)
        whole = (self.folder / "s.trace").read_bytes()
        (self.folder / "cut.trace").write_bytes(whole[: len(whole) * 9 // 10])
        self.do("weft", "trace", "html", "cut.trace", "cut.html")
        self.browser.get((self.folder / "cut.html").as_uri())
        for width in WIDTHS:
            self.resize(width)
            self.assertEqual(self.text("#verdict"), "NO VERDICT")
            self.assertIn("cut short", self.text("#failure"))
            self.assertIn("chosen", self.all(".row")[-1].get_attribute("class") or "")
            self.assert_chosen_is_in_view()

    def test_a_failure_is_marked_and_has_the_causes_that_the_run_printed(self) -> None:
        printed = self.open(FAILING)
        self.assertEqual(self.text("#verdict"), "FAIL")
        self.assertEqual(self.text("#scenario .failing"), "expect event server.0 ESTABLISHED")
        self.assertIn("expect event server.0 ESTABLISHED", self.text(".row.failing"))
        self.assertIn("link down host1:1", self.text("#causes"))
        chain = [
            line for line in printed.partition("why:")[2].splitlines() if line.startswith("    ")
        ]
        self.assertGreater(len(chain), 10)
        for line in chain:
            self.assertIn(" ".join(line.split("  (")[0].split()[1:]), self.text("#causes"))

    def test_a_click_shows_the_fields_and_the_links_of_that_moment(self) -> None:
        self.open(FAILING)
        self.assertIn("1 DOWN: host1:1", self.text("#links"))
        self.click_row("REQ local_comm_id")
        self.assertIn("max_cm_retries 15", self.text("#fields"))
        self.assertIn("connect client", self.text("#causes"))
        self.assertEqual(self.text("#links"), "3 ACTIVE")

    def test_filters(self) -> None:
        self.open(FAILING)
        self.assertNotIn("SubnGet.NodeInfo", self.text(".row"))
        self.all("#search")[0].send_keys("nodeinfo")
        self.assertEqual(self.all(".row"), [])
        self.all("#show-routine")[0].click()
        everywhere = len(self.all(".row"))
        self.all("#node")[0].send_keys("host2")
        self.assertTrue(0 < len(self.all(".row")) < everywhere)
        self.all("#from")[0].send_keys("100")
        self.assertEqual(self.all(".row"), [])

    def test_a_hostile_description_stays_text(self) -> None:
        (self.folder / "odd.net").write_text(
            f'Hca 1 "{HOSTILE}"\n[1] "b"[1]\n\nHca 1 "b"\n[1] "{HOSTILE}"[1]\n'
        )
        self.open(
            f'fabric file path=odd.net\nsm start on=b\nsleep 1s\nlink down "{HOSTILE}:1"\nexpect'
            f' mad REQ from="{HOSTILE}"'
        )
        self.click_row("ACTIVE -> DOWN")
        for part in ("#failure", "#scenario", "#links", "#causes", ".row"):
            self.assertIn(HOSTILE, self.text(part))
        self.assertEqual(self.all("img"), [])
        self.assertEqual(self.browser.title, "FAIL s.weft \u2013 Weft")

    def test_a_large_run_draws_only_what_is_in_view(self) -> None:
        self.open("fabric fattree radix=16\nsm start on=host0\nexpect subnet up")
        self.all("#show-routine")[0].click()
        shown, _, events = self.text("#count").split()[:3]
        self.assertGreater(int(events), 100_000)
        self.assertGreater(int(shown), 50_000)
        self.browser.execute_script("byId('scroller').scrollTop = 1e9; drawRows();")
        self.assertLess(len(self.all(".row")), 100)
        self.click_row("entering state STOPPED")
        self.assertEqual(self.text("#links"), "3072 ACTIVE")

    def test_the_page_of_a_trace_is_that_of_its_run(self) -> None:
        self.open(FAILING)
        self.do("weft", "trace", "html", "s.trace", "later.html")
        self.assertEqual(
            (self.folder / "later.html").read_bytes(), (self.folder / "s.html").read_bytes()
        )


if __name__ == "__main__":
    unittest.main()
