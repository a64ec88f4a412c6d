"""The DDS discovery range and transports. Imports no ROS, because it acts before ROS starts."""

import os
from pathlib import Path

_PROFILE_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"
_LOOPBACK_PROFILE = Path(__file__).with_name("loopback.xml")


def environment(discovery: str) -> dict[str, str]:
    """Return the variables that set the range `discovery`, localhost or subnet."""
    if discovery == "subnet":
        return {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET", "ROS_LOCALHOST_ONLY": ""}
    uses_fast_dds = "fastrtps" in (os.environ.get("RMW_IMPLEMENTATION") or "rmw_fastrtps_cpp")
    return {
        # With SYSTEM_DEFAULT, Fast DDS uses only the profile's transports.
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT" if uses_fast_dds else "LOCALHOST",
        "ROS_LOCALHOST_ONLY": "",
        "ROS_STATIC_PEERS": "",
        "ROS_DISCOVERY_SERVER": "",
        # The LOCALHOST range still admits a machine that names this one as its static peer.
        _PROFILE_VARIABLE: str(_LOOPBACK_PROFILE),
    }


def disable_shared_memory() -> None:
    """Make this process use UDP alone, so that other users get its answers. Call it before ROS."""
    os.environ["FASTDDS_BUILTIN_TRANSPORTS"] = "UDPv4?sockets_size=16MB"  # Holds a few frames.
    if os.environ.get(_PROFILE_VARIABLE) == str(_LOOPBACK_PROFILE):
        os.environ[_PROFILE_VARIABLE] = str(_LOOPBACK_PROFILE.with_stem("loopback_udp"))
