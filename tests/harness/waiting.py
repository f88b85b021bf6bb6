"""Waiting for conditions."""

import inspect
import time
from collections.abc import Callable


def wait_for[T](condition: Callable[[], T | None], what: str = "", timeout: float = 60) -> T:
    """Returns the condition's first true value, or raises TimeoutError."""
    deadline = time.monotonic() + timeout
    pause = 0.01
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(
                f"waited {timeout:g} s for {what or inspect.getsource(condition).strip()}"
            )
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return value
