"""Starts the real programs as a deployment's own files describe them, without a container engine.

A command line and its variables stay as they are written, but for what a container would have to
itself (paths and ports) and what every site must fill in (where its servers are).
"""

import re
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from harness.belfry import Belfry, variables
from harness.paths import BUILD
from harness.program import Program, request
from harness.servers import free_port, is_listening
from harness.waiting import wait_for

_SITE = ("topic_prefix", "fcm_url", "ca_file", "partitions")
_FILLED_IN = ("mongo_uri", "kafka_brokers")


@cache
def known_variables() -> set[str]:
    programs = [BUILD / "bin" / f"belfry-{name}" for name in ("creator", "executor", "api")]
    helps = "".join(subprocess.check_output([program, "--help"], text=True) for program in programs)
    return {f"BELFRY_{flag.upper().replace('-', '_')}" for flag in re.findall(r"--([\w-]+)", helps)}


class Container:
    def __init__(
        self, belfry: Belfry, env: Mapping[str, str], files: Mapping[str, str] | None = None
    ) -> None:
        # A program ignores a variable that it does not know, so a misspelt one would not show.
        unknown = {name for name in env if name.startswith("BELFRY_")} - known_variables()
        assert not unknown, f"no program reads {unknown}"
        self._belfry = belfry
        self._ports: dict[int, int] = defaultdict(free_port)
        self.root = Path(tempfile.mkdtemp(prefix="root-", dir=belfry.folder))
        for path, text in (files or {}).items():
            self.path(path).parent.mkdir(parents=True, exist_ok=True)
            self.path(path).write_text(text)

        site = variables({name: belfry.settings[name] for name in _SITE})
        filled_in = variables({name: belfry.settings[name] for name in _FILLED_IN})
        own = {"BELFRY_ADMIN_LISTEN": "127.0.0.1:9464", "BELFRY_LISTEN": "127.0.0.1:8080", **env}
        self.env = belfry.env(**dict.fromkeys(belfry.settings)) | site
        self.env |= {name: filled_in.get(name) or self.localize(text) for name, text in own.items()}
        self.env["PATH"] = f"{BUILD / 'bin'}:{self.env['PATH']}"

    def path(self, path: str) -> Path:
        return self.root / path.lstrip("/")

    def address(self, port: int) -> str:
        return f"127.0.0.1:{self._ports[port]}"

    def localize(self, text: str) -> str:
        text = re.sub(r"/etc/belfry|/run/secrets", lambda found: str(self.path(found[0])), text)
        text = re.sub(r"^(0\.0\.0\.0|127\.0\.0\.1):(\d+)$", lambda m: self.address(int(m[2])), text)
        return text.replace("/opt/belfry/bin", str(BUILD / "bin"))

    def start(self, command: Sequence[str]) -> Program:
        log_path = self._belfry.folder / f"belfry-container-{len(self._belfry.programs) + 1}.log"
        program = Program([self.localize(word) for word in command], log_path, self.env)
        self._belfry.programs.append(program)
        return program

    def run(self, command: Sequence[str]) -> str:
        """Returns the output of a command that must succeed."""
        program = self.start(command)
        assert program.wait(120) == 0, program.log
        return program.log

    def wait_for_command(self, command: Sequence[str]) -> None:
        wait_for(lambda: self.start(command).wait() == 0, f"{command} to succeed")

    def wait_for_page(self, port: int, path: str, key: str = "") -> str:
        def fetch() -> str | None:
            if not is_listening(self._ports[port]):
                return None
            reply = request(
                self.address(port), "GET", path, None, {"Authorization": f"Bearer {key}"}
            )
            return (reply.text or "empty") if reply.status == 200 else None

        return wait_for(fetch, f"{path} on port {port}")
