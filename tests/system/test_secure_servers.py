"""TLS and authentication, against the real MongoDB and Kafka."""

from types import SimpleNamespace

import pytest

from harness import main_job
from harness.belfry import installation
from harness.secure_servers import PASSWORD, USER, SecureKafka, SecureMongo, make_certificate
from harness.servers import Addresses, scratch_folder

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def secure():
    with scratch_folder() as folder:
        certificate = make_certificate(folder / "ours")
        mongo = SecureMongo(folder / "mongod", certificate)
        kafka = SecureKafka(folder / "kafka", certificate)
        try:
            kafka.launch()
            mongo.start()
            kafka.wait_until_ready()
            kafka.add_user()
            other = make_certificate(folder / "other")
            yield SimpleNamespace(
                mongo=mongo, kafka=kafka, ca=certificate.ca_file, other_ca=other.ca_file
            )
        finally:
            mongo.kill()
            kafka.kill()


@pytest.fixture
def belfry(secure, tmp_path):
    addresses = Addresses(secure.mongo.address, secure.kafka.address)
    with installation(addresses, tmp_path, drop=False) as belfry, secure.mongo.as_root() as root:
        belfry.db = root[belfry.db.name]
        belfry.db.command("createUser", USER, pwd=PASSWORD, roles=["readWrite"])
        belfry.settings |= {"mongo_uri": None, "kafka_brokers": secure.kafka.secure_address}
        log_in_to_mongo(belfry, secure, PASSWORD, secure.ca)
        log_in_to_kafka(belfry, secure, PASSWORD, secure.ca)
        yield belfry


def log_in_to_mongo(belfry, secure, password, ca):
    file = belfry.settings["mongo_uri_file"] = belfry.folder / "mongo-uri"
    place = f"{secure.mongo.address}/{belfry.db.name}"
    file.write_text(f"mongodb://{USER}:{password}@{place}?tls=true&tlsCAFile={ca}\n")


def log_in_to_kafka(belfry, _, password, ca):
    file = belfry.settings["kafka_config"] = belfry.folder / "kafka.properties"
    file.write_text(
        "security.protocol=SASL_SSL\n"
        "sasl.mechanism=SCRAM-SHA-512\n"
        f"sasl.username={USER}\n"
        f"sasl.password={password}\n"
        f"ssl.ca.location={ca}\n"
    )


def test_the_main_job_runs_with_tls_and_passwords_and_logs_none(belfry):
    belfry.settings["log_level"] = "debug"
    runs = [belfry.init()]
    main_job.store_work(belfry)
    runs += [belfry.creator(), belfry.work_until_idle(), belfry.cli("check"), belfry.cli("status")]
    main_job.wait_until_done(belfry)
    assert not any(PASSWORD in run.stdout + run.stderr for run in runs)


@pytest.mark.parametrize("log_in", [log_in_to_mongo, log_in_to_kafka])
@pytest.mark.parametrize(
    ("password", "ca", "cause"),
    [("wrong-sesame", "ca", "authentication failed"), (PASSWORD, "other_ca", "certificate verify")],
)
def test_a_refusal_names_its_cause(belfry, secure, log_in, password, ca, cause):
    log_in(belfry, secure, password, getattr(secure, ca))
    result = belfry.init(status=1)
    assert cause in result.stderr.lower()
    assert password not in result.stdout + result.stderr
