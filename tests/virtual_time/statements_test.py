"""The statements about programs, and programs as actors."""
import os
import re
import subprocess
import time
import unittest
from pathlib import Path

from runs import BUILD, ProgramTest, leave_for, probe


def runs_in(folder: Path) -> bool:
    """Whether some process works in `folder`."""
    for process in Path('/proc').glob('[0-9]*'):
        try:
            if os.readlink(process / 'cwd').startswith(str(folder)):
                return True
        except OSError:
            pass
    return False


class StatementsTest(ProgramTest):
    def test_nothing_runs_without_leave_and_a_trace_carries_none(self) -> None:
        self.play(probe('order') + 'expect exit p\n', '--trace=t.trace')
        for words in [('run', 't.weft'), ('run', 't.trace'), ('run', 't.weft', '--allow=true'),
                      ('explore', 't.weft', '--seeds=1')]:
            self.assertRegex(self.weft(*words, status=2), r't.weft:2: .*--allow probe')
        self.assertRegex(self.weft('trace', 'show', '--all', 't.trace'),
                         r'libc.so.6, build ID [0-9a-f]{40}')
        self.weft('run', 't.weft', '--allow=no-such-command', status=3)

    def test_libibverbs_loads_only_the_provider_of_our_devices(self) -> None:
        self.play('fabric pair\nprogram p on=host0 run="ibv_devinfo"\nexpect exit p\n',
                  '--trace=t.trace')
        shown = self.weft('trace', 'show', '--all', 't.trace')
        self.assertEqual(re.findall(r'has loaded lib(\w+)-rdmav', shown), ['rxe'])

    def test_mistakes(self) -> None:
        for line, text in [('signal q TERM', 'no line before this one starts a program "q"'),
                           ('signal p TREM', "did you mean 'TERM'"),
                           ('expect output p contains=""', 'give some text'),
                           ('program q on=host0 run="probe \'x"', 'quote is not closed'),
                           ('program q on=host0 run="probe" env="LD_PRELOAD=x"', 'cannot set')]:
            self.assertIn(text, self.play(probe('tick') + line, status=2))

    def test_each_expectation_can_fail(self) -> None:
        for case, line, text in [
                ('tick', 'expect exit p', 'expected p to exit within 10s; it still runs'),
                ('order', 'expect exit p status=3', 'it exited with status 0'),
                ('order', 'expect exit p after=1s', 'it was so after'),
                ('tick', 'expect output p contains="tick 5" within=2s', 'none came'),
                ('order', 'sleep 1s\nsignal p TERM', 'p does not run'),
                ('tick', 'program p on=host1 run="probe tick"', 'p is still running')]:
            self.assertIn(text, self.play(probe(case) + line, '-q', status=1))

    def test_words_variables_and_files(self) -> None:
        (self.folder / 'my file').write_text('from the file\n')
        self.play('fabric pair\nprogram a on=host0 run="cat \'my file\'" file="my file"\n'
                  'expect output a contains="from the file"\n'
                  'program b on=host1 run="printenv X" env="X=\'$HOME *\'"\n'
                  'expect output b contains="$HOME *"\n')

    def test_signals_pauses_and_power(self) -> None:
        self.repeats('''fabric pair
            program p on=host0 run="probe tick" restart=1
            program q on=host1 run="probe term"
            expect output p contains="tick 2" after=2s within=2001ms
            await timer p skip=1 early=1ms
            expect output p contains="tick 4" after=1ms within=1100us
            pause host0
            sleep 5s
            resume host0
            expect output p contains="tick 5" within=1ms
            signal p STOP
            sleep 5s
            signal p CONT
            expect output p contains="tick 6" within=1ms
            poweroff host0
            expect exit p status=137 within=0s
            reboot host0
            expect output p contains="tick 0"
            signal p SIGINT
            expect exit p status=130
            signal q TERM
            expect output q contains=caught
            ''')

    def test_a_crash_breaks_a_rule_unless_it_is_expected(self) -> None:
        self.assertRegex(self.play(probe('crash'), '-q', status=1),
                         r'p crashed with SIGSEGV in .*Crash')
        self.play(probe('crash') + 'expect exit p status=139\n')

    def test_a_hang_is_shown_with_every_stack(self) -> None:
        report = self.play(probe('deadlock'), '-q', status=1)
        for text in ['p is deadlocked', 'thread 1 waits for a signal', 'Deadlock()',
                     'thread 2 waits for a mutex that thread 3 holds',
                     'thread 3 waits for a mutex that thread 2 holds']:
            self.assertIn(text, report)
        self.assertIn('p hangs after SIGTERM', self.play(
            probe('term') + 'sleep 1s\nsignal p TERM\nexpect exit p optional=1\n', status=1))

    def test_a_mutex_whose_owner_has_ended_is_named_as_such(self) -> None:
        self.assertIn('thread 1 waits for a mutex that thread 2 held when it ended',
                      self.play(probe('orphan'), '-q', status=1))

    def test_gdb_holds_every_thread_and_shows_the_one_that_crashed(self) -> None:
        shown = self.play(probe('crash-in-thread'), '-q', '--gdb=p',
                          typed='bt\ninfo threads\nquit\n', status=1)
        self.assertRegex(shown, r'#\d+ .*Crash\(')
        self.assertRegex(shown, r'\* 52 +LWP')

    def test_gdb_stops_at_the_failure_or_at_a_breakpoint(self) -> None:
        self.assertRegex(self.play(probe('crash'), '-q', '--gdb=p', typed='bt\nquit\n', status=1),
                         r'#\d+ .*Crash')
        self.assertIn('Breakpoint 1, ', self.play(
            probe('order') + 'expect exit p\n', '-q', '--gdb=p:2',
            typed='break getppid\ncontinue\ndelete\ndetach\nquit\n'))

    def test_killing_weft_leaves_no_process_and_no_folder(self) -> None:
        scenario = probe('tick') + 'sleep 30000000s\n'
        (self.folder / 't.weft').write_text(scenario)
        temporary = self.folder / 'tmp'
        temporary.mkdir()
        with subprocess.Popen([str(BUILD / 'weft'), 'run', '-q', 't.weft', *leave_for(scenario)],
                              cwd=self.folder, env={'TMPDIR': str(temporary)}) as weft:
            while weft.poll() is None and not runs_in(temporary):
                time.sleep(0.01)
            self.assertIsNone(weft.poll())
            weft.kill()
        for _ in range(3000):
            if not runs_in(temporary) and not any(temporary.iterdir()):
                return
            time.sleep(0.01)
        self.fail('something is left')


if __name__ == '__main__':
    unittest.main()
