"""TLS and authentication, against the real MongoDB and Kafka."""

import pytest

from harness import main_job
from harness.secure_servers import PASSWORD, SecureServers, secure_installation, secure_servers

pytestmark = pytest.mark.slow

each_server = pytest.mark.parametrize(
    "log_in", [SecureServers.log_in_to_mongo, SecureServers.log_in_to_kafka]
)


@pytest.fixture(scope="module")
def secure():
    with secure_servers() as servers:
        yield servers


@pytest.fixture
def belfry(secure, tmp_path):
    with secure_installation(secure, tmp_path) as belfry:
        yield belfry


def test_the_main_job_runs_with_tls_and_passwords_and_logs_none(belfry):
    belfry.settings["log_level"] = "debug"
    runs = [belfry.init()]
    main_job.store_work(belfry)
    runs += [belfry.creator(), belfry.work_until_idle(), belfry.cli("check"), belfry.cli("status")]
    main_job.wait_until_done(belfry)
    assert not any(PASSWORD in run.stdout + run.stderr for run in runs)


@each_server
def test_a_wrong_password_is_named_as_the_cause(belfry, secure, log_in):
    log_in(secure, belfry, secure.ca_file, "wrong-sesame")
    error = belfry.init(status=1).stderr
    assert "authentication failed" in error.lower()
    assert "sesame" not in error


@each_server
def test_a_certificate_from_an_unknown_ca_is_refused(belfry, secure, log_in):
    log_in(secure, belfry, ca_file=None)
    assert "certificate verify" in belfry.init(status=1).stderr
