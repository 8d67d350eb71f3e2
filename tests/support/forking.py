"""Runs work that may kill its process."""

import os
import pickle


def messages_from_child(work):
    """Yields what `work(send)` sends from a silent fork, and returns its wait status."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            silence = os.open(os.devnull, os.O_WRONLY)
            os.dup2(silence, 1), os.dup2(silence, 2)
            with open(writing, "wb", buffering=0) as pipe:
                work(lambda message: pipe.write(pickle.dumps(message)))
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading, "rb") as pipe:
        while pipe.peek(1):
            yield pickle.load(pipe)
    return os.waitpid(child, 0)[1]
