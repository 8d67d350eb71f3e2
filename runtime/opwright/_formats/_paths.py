"""The paths that users give for files to write or read."""

import os
import re
from pathlib import Path

from opwright._formats._errors import FileError

# A `Path` keeps one slash of the two. A single letter is a drive on Windows.
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:(/|\Z)")


def local_path(path: str | os.PathLike[str]) -> Path:
    """The path, with `~` as the home folder.

    Raises:
        FileError: If it is a URL, such as TensorFlow's "gs://" or "ram://".
    """
    if _URL.match(Path(path).as_posix()):
        problem = "this is a URL, and opwright reads and writes only local paths"
        raise FileError(path, problem, "use a local path, and copy the files yourself")
    return Path(os.path.expanduser(path))
