"""What a program sees of its kernel in virtual time, and what is refused."""
import re
import socket
import subprocess
import unittest

from runs import PROGRAMS, ProgramTest, probe

CASES = ['conditions', 'cancellation', 'interruptions', 'masks', 'readiness', 'timers', 'tcp',
         'spins']


class EmulationTest(ProgramTest):
    def test_calls_do_what_they_do_on_linux(self) -> None:
        for case in CASES:
            with self.subTest(case):
                subprocess.run([PROGRAMS / 'probe', case], check=True, timeout=60)
                start = f'program p on=host0 run="probe {case}"\nexpect exit p within=60s\n'
                self.repeats('fabric pair\n' + start +
                             ''.join(f'schedule seed={seed}\n{start}' for seed in (1, 2)))

    def test_the_seed_and_nothing_else_decides_chance(self) -> None:
        scenario = probe('chances') + 'expect exit p after=3600s within=3601s\n'
        first = self.play(scenario)
        self.assertEqual(first, self.play(scenario))
        self.assertIn('process 5000000 on host0 with 2 processors', first)
        self.assertIn('an hour has 7200000 million cycles, and ends at 1704070800', first)
        other = self.play(scenario, '--seed=2')
        self.assertEqual(len({*re.findall(r'random (\w+) (\w+)', first)[0],
                              *re.findall(r'random (\w+) (\w+)', other)[0]}), 4)

    def test_schedules_choose_the_order_of_threads(self) -> None:
        runs = ''.join(f'schedule seed={seed}\nprogram p on=host0 run="probe order"\n'
                       'expect exit p\n' for seed in (1, 2, 3, 4, 5, 6, 1))
        orders = re.findall(r'p: order (\w+)', self.play('fabric pair\n' + runs))
        self.assertEqual(orders[0], orders[-1])
        self.assertGreater(len(set(orders)), 3)

    def test_nothing_is_written_outside_the_folder(self) -> None:
        outside = self.folder / 'precious'
        outside.write_text('mine')
        scenario = probe(f'write {outside}') + 'expect exit p\n'
        self.play(scenario, '--keep=kept')
        self.assertEqual(outside.read_text(), 'mine')
        self.assertEqual((self.folder / 'kept/host0/own.txt').read_text(), 'changed')
        self.assertIn('new or empty', self.play(scenario, '--keep=kept', status=2))

    def test_what_cannot_repeat_is_refused_by_name(self) -> None:
        listener = self.enterContext(socket.socket(socket.AF_UNIX))
        listener.bind(str(self.folder / 's'))
        listener.listen()
        for case, text in [('fork', 'p starts another process'),
                           ('inotify', 'p calls inotify_init1'),
                           (f'outside {self.folder}/s', 'p connects to a socket outside')]:
            scenario = probe(case) + 'expect exit p optional=1\n'
            self.assertIn('refused: ' + text, self.play(scenario, status=1))
        self.assertIn('is statically linked', self.weft(
            'run', 't.weft', '--allow=probe=/sbin/ldconfig', status=2))

    def test_a_failure_that_does_not_repeat_is_not_reported_as_one(self) -> None:
        report = self.play('fabric pair\nprogram p on=host0 run="cat /proc/self/stat"\n'
                           'expect exit p status=1\n', '-q', status=1)
        self.assertIn('a second run differs', report)
        self.assertIn('(cat)', report)

    def test_address_sanitizer(self) -> None:
        self.repeats('fabric pair\nprogram p on=host0 run="overrun"\nexpect exit p\n')
        report = self.play('fabric pair\nprogram p on=host0 run="overrun now"\n', '-q', status=1)
        self.assertIn('SUMMARY: AddressSanitizer: heap-buffer-overflow', report)
        self.assertIn('(rule program_no_crash)', report)


if __name__ == '__main__':
    unittest.main()
