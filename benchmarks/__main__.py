"""`make bench`: each row against its peer. Name some of the parts to run only those."""

import os
import platform
import subprocess
import sys

PARTS = (
    "startup",
    "graphs",
    "shapes",
    "eager",
    "datasets",
    "functions",
    "gradients",
    "generator",
    "cpp",
    "checking",
    "release",
    "models",
    "weights",
    "edits",
    "remote",
)

print(
    f"Python {platform.python_version()}, {platform.platform()}, {os.cpu_count()} cores"
)
print("Medians, with the lowest and highest run in brackets.\n", flush=True)
environment = {**os.environ, "TF_CPP_MIN_LOG_LEVEL": "3"}
for part in sys.argv[1:] or PARTS:
    subprocess.run(
        [sys.executable, "-m", f"benchmarks.{part}"], env=environment, check=True
    )
