"""The errors for a file that cannot be used."""

from os import PathLike

# How a file starts that Git LFS has not fetched.
LFS_POINTER = b"version https://git-lfs"


class FileError(ValueError):
    """Names a file, what is wrong with it, and what to do. A line of 0 is none."""

    def __init__(
        self, path: str | PathLike[str], problem: str, fix: str, line: int = 0
    ) -> None:
        super().__init__(path, problem, fix, line)
        self.path, self.problem, self.fix, self.line = str(path), problem, fix, line

    def again(self) -> "FileError":
        """A copy to raise, so that one which is kept gathers no tracebacks."""
        return type(self)(*self.args)

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}" if self.line else self.path
        end = "" if self.fix.endswith("?") else "."
        return f"{place}: {self.problem}. {self.fix[:1].upper()}{self.fix[1:]}{end}"


class MissingFileError(FileError, FileNotFoundError):
    """The file is not there."""


def first_format_error(path: str | PathLike[str]) -> FileError:
    """For a checkpoint of the format that has no index."""
    return FileError(
        path,
        "this is a checkpoint in the old one-file format of TensorFlow 0.12 and before, "
        "which is not read",
        "convert it: give the tensors of `tf.train.load_checkpoint` to `write_checkpoint`",
    )
