"""Says what to install where TensorFlow is missing."""


def require_tensorflow(user: str) -> None:
    try:
        import tensorflow  # noqa: F401
    except ModuleNotFoundError as error:
        if error.name != "tensorflow":
            raise
        raise ModuleNotFoundError(
            f"opwright.{user} runs ops in TensorFlow, which is not installed. "
            "Install it with: pip install 'opwright[tensorflow]'",
            name=error.name,
        ) from None
