"""How ./dev finds an installer on a machine that has none."""

import functools
import http.server
import shutil
import subprocess
import threading

import pytest

from harness.paths import ROOT

RECORDING_INSTALLER = """#!/bin/sh
echo "$@" >> calls
mkdir -p .dev/tools
"""


@pytest.fixture
def releases(tmp_path):
    folder = tmp_path / "releases"
    folder.mkdir()
    (folder / "micromamba").write_text(RECORDING_INSTALLER)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "a checkout"
    (folder / "bin").mkdir(parents=True)
    for tool in ["bash", "chmod", "cmp", "cp", "curl", "mkdir", "mv", "rm", "uname"]:
        (folder / "bin" / tool).symlink_to(shutil.which(tool))
    shutil.copy(ROOT / "environment.yml", folder)
    return folder


def install(checkout, url):
    return subprocess.run(
        ["bash", "-euc", 'source "$0" && install_tools', ROOT / "tools/install.sh"],
        cwd=checkout,
        env={"PATH": str(checkout / "bin"), "MICROMAMBA_URL": url},
        capture_output=True,
        text=True,
    )


def test_micromamba_is_fetched_and_installs_again_only_after_a_change(checkout, releases):
    for _ in range(2):
        assert install(checkout, f"{releases}/micromamba").returncode == 0
    [call] = (checkout / "calls").read_text().splitlines()
    assert f"--prefix {checkout}/.dev/tools --file environment.yml" in call

    (checkout / "environment.yml").write_text("dependencies: []\n")
    assert install(checkout, f"{releases}/no-second-download").returncode == 0
    assert len((checkout / "calls").read_text().splitlines()) == 2


def test_a_failed_download_names_the_cure_and_leaves_no_installer(checkout, releases):
    result = install(checkout, f"{releases}/missing")
    assert result.returncode == 1
    assert "set MICROMAMBA_URL" in result.stderr
    assert not (checkout / ".dev/micromamba").exists()
