"""Facts about this machine, recorded with every run."""

import os
import platform
import socket
from pathlib import Path
from typing import Any

import psutil

from pipeline.system import noise


def _cpu_model() -> str:
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()


def _distribution() -> str:
    try:
        return platform.freedesktop_os_release()["PRETTY_NAME"]
    except OSError:
        return "Linux"


def facts() -> dict[str, Any]:
    return {
        "host": socket.gethostname(),
        "cpu": _cpu_model(),
        "cores": len(os.sched_getaffinity(0)),
        "memory_bytes": psutil.virtual_memory().total,
        "kernel": platform.release(),
        "os": _distribution(),
        "settings": {reading.name: reading.value for reading in noise.survey()},
    }
