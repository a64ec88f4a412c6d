import os
import subprocess
import sys

from ier_core.system import cpu_load
from ier_core.system.cpu_load import CpuMonitor

# Shares one core with a busy loop that has a higher priority.
STARVED_PROGRAM = """
import os, subprocess, sys
from ier_core.system.cpu_load import CpuMonitor

os.sched_setaffinity(0, [int(sys.argv[1])])
monitor = CpuMonitor()
busy_loop = f"import os\\nwhile os.getppid() == {os.getpid()}: pass"
with subprocess.Popen([sys.executable, "-c", busy_loop]) as competitor:
    os.nice(5)
    while not (message := monitor.describe_starvation()):
        pass
    competitor.kill()
print(message)
"""


def test_a_process_that_competes_for_a_core_reports_an_overrun():
    command = [sys.executable, "-c", STARVED_PROGRAM, str(min(os.sched_getaffinity(0)))]
    assert "CPU overrun" in subprocess.check_output(command, text=True, timeout=60)


def test_only_recent_starvation_is_reported(monkeypatch):
    sample = cpu_load._Sample(0.0, {"main": 50.0})
    monkeypatch.setattr(cpu_load, "_take_sample", lambda: sample)
    monkeypatch.setattr(cpu_load, "_SAMPLE_PERIOD", 0)
    monitor, messages = CpuMonitor(), []
    for time, run_delay in [(1, 50.1), (2, 50.9), (3, 50.9)]:
        sample = cpu_load._Sample(time, {"main": run_delay})
        monitor.update()
        messages.append(monitor.describe_starvation())
    assert messages[0] == messages[2] == "" and "waited 0.8 s of the last 1.0 s" in messages[1]
