"""What a test needs from the system, beyond what ./dev installs."""

import os

import pytest


def require(what: str, present: object) -> None:
    """Skips the test on a machine that lacks it. CI installs everything, so there it fails."""
    if not present:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"needs {what}; .ci/run shows how to install it")
