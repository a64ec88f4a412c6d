"""The sim graph's memory with replay full."""

import time

import psutil
import pytest

from support.runs import run_ier, start_ier


@pytest.mark.timeout(3600)
def test_memory_with_a_million_transitions(tmp_path):
    """Replay is filled quickly, at random and directly; the graph then resumes and learns."""
    argv = "env:=HalfCheetah-v4", "warmup_steps:=1e6", "steps:=1e6", "eval_every:=0"
    assert run_ier("sim", *argv, "transport:=direct", f"run_dir:={tmp_path}")[0] == 0
    peak = 0
    with start_ier("sim", "resume:=true", "steps:=1003000", f"run_dir:={tmp_path}") as process:
        time.sleep(3)
        graph = [psutil.Process(process.pid), *psutil.Process(process.pid).children()]
        while process.poll() is None:
            try:
                peak = max(peak, sum(child.memory_info().rss for child in graph))
            except psutil.NoSuchProcess:
                process.wait()
            time.sleep(0.1)
    print(f"\n{len(graph)} processes, {peak / 1e6:.0f} MB resident at most")
    assert process.returncode == 0 and peak < 1e9
