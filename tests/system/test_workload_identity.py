"""`--credentials metadata`, with one loopback server as both the metadata server and FCM."""

from types import SimpleNamespace

import pytest

from harness import main_job
from harness.loopback import loopback_server
from harness.waiting import wait_for

TOKEN_PATH = "/computeMetadata/v1/instance/service-accounts/default/token"


@pytest.fixture
def google(belfry):
    google = SimpleNamespace(failures=[], token_calls=[], pushes=[])

    def answer(call):
        if call.method == "POST":
            google.pushes.append(call)
            return 200, {"name": "projects/our-project/messages/1"}
        google.token_calls.append(call)
        if google.failures:
            return google.failures.pop(), "not ready"
        return 200, {"access_token": "from-metadata", "expires_in": 300, "token_type": "Bearer"}

    with loopback_server(answer) as address:
        belfry.extra_env["GCE_METADATA_HOST"] = address
        belfry.settings |= {"credentials": "metadata", "fcm_project": "our-project"}
        belfry.settings["fcm_url"] = f"http://{address}"
        yield google


def test_a_pod_whose_metadata_server_is_slow_to_start_loses_nothing(belfry, google):
    google.failures += [503, 403]
    belfry.init()
    main_job.store_work(belfry)
    belfry.creator("reminders")
    belfry.executor(retry_min="100ms")
    wait_for(lambda: belfry.db.reminders.find_one({"state": "sent"}))

    [push] = google.pushes
    assert push.path == "/v1/projects/our-project/messages:send"
    assert push.headers["Authorization"] == "Bearer from-metadata"
    asked = [
        (call.method, call.path, call.headers["Metadata-Flavor"]) for call in google.token_calls
    ]
    assert asked == [("GET", TOKEN_PATH, "Google")] * 3


def test_the_project_must_be_named(belfry, google):
    result = belfry.cli("send", "--token", "t", fcm_project=None, status=2)
    assert "--fcm-project" in result.stderr


def test_without_credentials_the_metadata_server_is_not_tried(belfry, google):
    result = belfry.cli("send", "--token", "t", credentials=None, status=2)
    assert "--credentials" in result.stderr
    assert google.token_calls == []
