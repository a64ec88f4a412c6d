import os
import sys
from pathlib import Path

import psutil
import pytest

from ier_link import shared_memory
from support.runs import start_ier

NODE = """
import rclpy, time
rclpy.init()
node = rclpy.create_node("victim")
print(flush=True)
time.sleep(99)
"""


def test_only_a_killed_nodes_segment_is_removed(ros):
    with start_ier(program=[sys.executable, "-c", NODE]) as process:
        process.stdout.readline()
        open_paths = [Path(file.path) for file in psutil.Process(process.pid).open_files()]
        locks = [
            path for path in open_paths if path.match("fastrtps_*_el") and "port" not in path.name
        ]
        if not locks:
            pytest.skip("this RMW uses no Fast DDS shared memory")
        segment = Path(str(locks[0]).removesuffix("_el"))
        os.utime(locks[0], (0, 0))
        shared_memory.remove_stale_segments()
        assert segment.exists()
        process.kill()
    shared_memory.remove_stale_segments()
    assert not segment.exists() and not locks[0].exists()
