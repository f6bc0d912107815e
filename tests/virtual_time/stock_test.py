"""Debian's OpenSM and verbs programs in virtual time."""
import re
import unittest

from runs import EXAMPLES, ProgramTest

PAIRS = ['rping', 'ucmatose', 'ibv_rc_pingpong', 'ib_write_bw']


def scenario(name: str) -> str:
    return (EXAMPLES / f'{name}.weft').read_text()


class StockTest(ProgramTest):
    def test_opensm_fails_over_and_hands_over(self) -> None:
        rules = self.repeats(scenario('opensm-handover'))['rules']
        for rule in ['subnet_routes', 'subnet_best_master', 'sm_hands_over']:
            self.assertGreater(rules[rule]['judged'], 0, rule)

    def test_verbs_programs_repeat_under_loss_and_a_pulled_cable(self) -> None:
        for name in PAIRS:
            with self.subTest(name):
                self.repeats(scenario(name))

    def test_a_run_ends_although_its_programs_never_would(self) -> None:
        endless = re.sub(r' -C 50|expect exit.*|link down.*', '', scenario('rping'))
        self.play(endless, '-q')

    def test_ib_write_bw_reports_the_rate_of_the_link(self) -> None:
        # QDR spends two bits in ten on its code.
        for rate, gigabits in [('4xQDR', 32), ('4xEDR', 100)]:
            output = self.play(f'''fabric pair rate={rate}
                sm start on=host0
                expect subnet up
                program server on=host1 run="ib_write_bw -n 300"
                expect output server contains="Waiting for client"
                program client on=host0 run="ib_write_bw -n 300 --report_gbits host1"
                expect exit client
                ''')
            measured = float(re.findall(r'client:  65536 +300 +\S+ +(\S+)', output)[0])
            self.assertAlmostEqual(measured / gigabits, 1, delta=0.05)


if __name__ == '__main__':
    unittest.main()
