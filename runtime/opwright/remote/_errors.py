"""What goes wrong on a server, or on the way to it."""

from typing import Self


class RemoteError(RuntimeError):
    """A server refused or failed something. The `Remote` is still usable.

    Attributes:
        code: The name of gRPC's status code, such as "INVALID_ARGUMENT".
    """

    def __init__(self, message: str, code: str = "UNKNOWN") -> None:
        super().__init__(message)
        self.code = code

    def _again(self) -> Self:
        """A copy to raise. A traceback on a kept error would keep operands alive."""
        return type(self)(str(self), self.code)


class ContextLostError(RemoteError):
    """There is no context on a server: it could not be made, or it has ended.

    The values that it held are gone. To go on, make a new `Remote`.
    """
