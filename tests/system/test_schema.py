"""--schema: every program works on an app's own names, here those of the example."""

from datetime import timedelta

import pytest
from bson import json_util

from harness.client import MESSAGE, all_pages, milliseconds, ok, problem, reminder, soon
from harness.paths import ROOT


@pytest.fixture
def api(belfry):
    belfry.settings["schema"] = ROOT / "examples/schema/schema.json"
    belfry.init()
    return belfry.api()


def alarm(name, **more):
    """With a `state` and a `time` of the app's own, which are none of Belfry's business."""
    own = {"state": "TX", "time": "morning", "schedule": {"at": soon(), "label": "x"}}
    return {"_id": name, "owner": "ann", "message": {"data": {"name": name}}, **own, **more}


def test_every_program_uses_the_apps_names(belfry, api):
    db = belfry.db
    db.accounts.insert_one({"_id": "ann", "push": {"token": "t"}, "plan": {"seats": 2}})
    db.paidDays.insert_many({"account": "ann", "day": soon() - timedelta(days=n)} for n in (1, 2))
    db.alarms.insert_many([alarm("direct"), alarm("archived", archived=True)])
    now = milliseconds(soon())
    ok(api.call("PUT", "/v1/reminders/api", reminder(time=now, message={"data": {"name": "api"}})))
    exported = {key: value for key, value in alarm("json").items() if key != "state"}
    belfry.cli("import", "reminders", "-", input=json_util.dumps(exported))
    belfry.cli(
        "import",
        "reminders",
        "-",
        input=f"id,owner,schedule.at,message.data.name\ncsv,ann,{now},csv",
    )

    belfry.creator("--as-of", "now", rank_tiers="gold:2/3")
    belfry.work_until_idle()

    names = ["api", "csv", "direct", "json"]
    assert sorted(push.data["name"] for push in belfry.standin.accepted("t")) == names
    assert [
        item["id"] for item in all_pages(api, "/v1/reminders", state="sent", userId="ann")
    ] == names
    direct = db.alarms.find_one("direct")
    assert (direct["state"], direct["time"], direct["delivery"]["state"]) == (
        "TX",
        "morning",
        "sent",
    )
    assert db.alarms.find_one("json")["schedule"] == exported["schedule"]
    assert db.accounts.find_one()["plan"] == {"seats": 2, "tier": "gold"}
    assert not {"users", "reminders", "members", "membershipHistory"} & {
        *db.list_collection_names()
    }
    belfry.cli("check")


def test_the_api_edits_beside_the_apps_own_fields(belfry, api):
    belfry.db.alarms.insert_one(alarm("a", delivery={"state": "sent"}))
    later = soon(3600)

    shown = ok(
        api.call("PATCH", "/v1/reminders/a", {"time": milliseconds(later), "message": MESSAGE})
    )
    ok(api.call("PUT", "/v1/users/ann", {"fcmToken": "t", "timeZone": "UTC"}))

    assert (shown["userId"], shown["state"]) == ("ann", "scheduled")
    stored = belfry.db.alarms.find_one()
    assert (stored["schedule"], stored["state"]) == ({"at": later, "label": "x"}, "TX")
    assert belfry.db.accounts.find_one() == {
        "_id": "ann",
        "push": {"token": "t"},
        "profile": {"zone": "UTC"},
    }
    for fields in [{"delivery": {"state": "sent"}}, {"schedule": None}, {"owner": "bob"}]:
        problem(api.call("PATCH", "/v1/reminders/a", fields))
    assert belfry.db.alarms.find_one() == stored
