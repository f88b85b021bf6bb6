"""Where ./dev puts things."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DEV = ROOT / ".dev"
BUILD = Path(os.environ.get("TEST_BUILD", ROOT / "build"))
