"""`weft explore` on programs with bugs. campaign.py does the same at length."""
import re
import unittest

from runs import EXAMPLES, ProgramTest, leave_for, mended

# What each search must report.
BUGS = {
    'event_order': 'server crashed with SIGABRT',
    'reconnect': 'expected client to exit within',
    'thread_race': 'server crashed with SIGABRT',
    'missing_timeout': 'expected client to exit within',
    'buffer_reuse': 'server crashed with SIGABRT',
}


class SearchTest(ProgramTest):
    def test_each_bug_is_found_and_its_finding_replays_until_it_is_mended(self) -> None:
        for name, failure in BUGS.items():
            with self.subTest(name):
                scenario = (EXAMPLES / f'{name}.weft').read_text()
                # Shrinking is the same for all, so one shows it.
                flags = [] if name == 'event_order' else ['--no-shrink']
                self.assertIn(failure, self.play(scenario, '--seeds=1:1000', '--first', *flags,
                                                 f'--out={name}', command='explore', status=1))
                finding = sorted((self.folder / name).glob('*.weft'))[0]
                self.assertIn(failure, self.weft('run', '-q', str(finding), *leave_for(scenario),
                                                 status=1))
                self.play(mended(finding.read_text()), '-q')
                if not flags:
                    self.assertLessEqual(finding.read_text().count('# added'), 2)

    def test_opensm_hangs_at_shutdown(self) -> None:
        report = self.play((EXAMPLES / 'opensm-hang.weft').read_text(), '-q', status=1)
        self.assertIn('sm hangs after SIGTERM', report)
        self.assertTrue(re.search(r'thread 1 waits.*?cl_event_wheel_destroy', report, re.S), report)
        self.assertIn('waits for a mutex that thread 1 holds', report)


if __name__ == '__main__':
    unittest.main()
