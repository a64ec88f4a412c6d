"""Two machines on one subnet, as two network namespaces that reach nothing else."""

import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest

from support.polling import wait_until
from support.runs import build_argv, read_csv_rows, run_ier, start_ier

LOCAL_ADDRESS, REMOTE_ADDRESS = "10.99.0.1", "10.99.0.2"
SUBSCRIBER_SOURCE = """
import rclpy
from ier_interfaces.msg import Episode
from ier_link import inbox, qos
rclpy.init()
node = rclpy.create_node("subscriber")
print("received" if inbox.Inbox(node, Episode, "episode", qos.HISTORY).take({}) else "nothing")
"""


@contextmanager
def open_namespaces(*command):
    """Yield the PID that holds new namespaces open, and the argv prefix that enters them."""
    shell = ["sh", "-c", "mount -t tmpfs none /dev/shm && ip link set lo up && echo up && exec cat"]
    with subprocess.Popen([*command, *shell], stdin=-1, stdout=-1, stderr=-1) as holder:
        if not holder.stdout.readline():
            pytest.skip(f"cannot make a network namespace: {holder.stderr.read().decode()}")
        yield (
            holder.pid,
            ["nsenter", f"-t{holder.pid}", "-U", "-n", "-m", "-w", "--preserve-credentials"],
        )


@pytest.fixture(scope="module")
def machines(ros):
    if not all(map(shutil.which, ["unshare", "nsenter", "ip"])):
        pytest.skip("needs unshare, nsenter and ip")
    with ExitStack() as stack:
        _, local = stack.enter_context(open_namespaces("unshare", "-Urnm"))
        pid, remote = stack.enter_context(open_namespaces(*local, "unshare", "-nm"))
        create_veth = f"ip link add veth0 type veth peer name veth0 netns {pid}"
        if subprocess.run([*local, *create_veth.split()]).returncode:
            pytest.skip("cannot make a veth pair")
        for machine, address in [(local, LOCAL_ADDRESS), (remote, REMOTE_ADDRESS)]:
            up = f"ip address add {address}/24 dev veth0 && ip link set veth0 up"
            subprocess.run(
                [*machine, "sh", "-c", f"{up} && ip route add default dev veth0"], check=True
            )
        yield local, remote


@pytest.mark.parametrize("discovery", ["subnet", ""])
def test_only_subnet_discovery_admits_another_machine_and_a_local_shell_always_joins(
    machines, tmp_path, discovery
):
    local, remote = machines
    ros_defaults = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET", "FASTRTPS_DEFAULT_PROFILES_FILE": ""}

    def receives_message(machine, timeout, peers=""):
        listener = [*machine, sys.executable, "-c", SUBSCRIBER_SOURCE.format(timeout)]
        output = run_ier(program=listener, environment=ros_defaults | {"ROS_STATIC_PEERS": peers})[
            1
        ]
        return {"received": True, "nothing": False}[output.splitlines()[-1]]

    argv = build_argv(tmp_path, steps="1e9", discovery=discovery)
    program = [*local, sys.executable, "-m", "ier_bringup"]
    with start_ier(
        "sim",
        *argv,
        program=program,
        environment=ros_defaults | {"ROS_STATIC_PEERS": REMOTE_ADDRESS},
    ):
        wait_until(lambda: read_csv_rows(tmp_path), 60)
        assert receives_message(local, 30)
        assert receives_message(remote, 30 if discovery else 6, peers=LOCAL_ADDRESS) == bool(
            discovery
        )
