"""The API's routes for operators. What they share with the commands is tested with those."""

import re

from harness.client import all_pages, ok, problem, reminder, soon
from harness.operating import reached, remind, report, states, work

ROUTES = [
    *[("GET", f"/v1/stats{part}") for part in ["", "/upcoming", "/failures", "/tiers"]],
    *[("GET", "/v1/jobs"), ("GET", "/v1/why/r")],
    *[("POST", f"/v1/{action}") for action in ["retry", "pause", "resume"]],
]


def test_the_page_is_open_and_all_its_data_needs_the_key(belfry):
    api = belfry.api(api_key="k")

    page = api.call("GET", "/")

    assert page.headers["Content-Type"] == "text/html; charset=utf-8"
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    for path in re.findall(r'(?:href|src)="(.*?)"', page.text):
        assert api.call("GET", f"/{path}").status == 200
    problem(api.call("GET", "/dashboard/missing.js"), 404)
    for method, path in ROUTES:
        problem(api.call(method, path), 401)


def test_stats_sum_the_minutes_into_steps(belfry):
    belfry.init()
    hour = soon(-3 * 3600).replace(minute=0, second=0, microsecond=0)
    belfry.db.belfry_stats.insert_many(
        {"_id": hour.replace(minute=minute), "pushes": pushes, "lateness": lateness}
        for minute, pushes, lateness in [
            (0, {"accepted": 90, "retry": 1}, {"10": 90}),
            (14, {"accepted": 10}, {"250": 9, "more": 1}),
            (15, {"refused": 2}, {}),
        ]
    )
    api = belfry.api()

    first, second = ok(api.call("GET", "/v1/stats?span=24h"))["history"]["steps"]

    assert first["time"] == f"{hour:%Y-%m-%dT%H}:00:00.000Z"
    assert (first["pushes"]["accepted"], first["pushes"]["retry"]) == (100, 1)
    assert first["lateness"] == {"p50Ms": 10, "p99Ms": 250}
    assert (second["pushes"]["refused"], second["lateness"]) == (2, None)
    assert ok(api.call("GET", "/v1/stats"))["history"]["steps"] == []
    assert problem(api.call("GET", "/v1/stats?span=2h"))["field"] == "span"


def test_failures_and_tiers_are_counted(belfry):
    belfry.db.reminders.insert_many(
        reminder(state="failed", reason=reason, time=soon(-seconds))
        for reason, seconds in [("a", 1), ("b", 1), ("b", 2), ("old", 7200)]
    )
    gold = {"subscription": {"memberRank": "gold"}}
    belfry.db.members.insert_many([{**gold}, {"subscription": {"memberRank": None}}, {}])
    api = belfry.api()

    failures = ok(api.call("GET", "/v1/stats/failures"))["items"]
    tiers = ok(api.call("GET", "/v1/stats/tiers"))["items"]

    assert [(row["reason"], row["count"]) for row in failures] == [("b", 2), ("a", 1)]
    assert tiers == [{"tier": None, "count": 2}, {"tier": "gold", "count": 1}]


def test_pages_of_jobs_hold_each_once(belfry):
    belfry.init()
    times = [soon(-2), soon(-1)]
    belfry.db.belfry_jobs.insert_many(
        {"_id": f"job {n}", "kind": kind, "status": "completed", "due": times[n // 5], "size": 1}
        for n, kind in enumerate(["reminders", "ranks"] * 5)
    )
    api = belfry.api()

    def listed(**query):
        return [int(job["id"][4:]) for job in all_pages(api, "/v1/jobs", limit=3, **query)]

    assert listed() == list(range(9, -1, -1))
    assert listed(kind="ranks", status="completed") == [9, 7, 5, 3, 1]
    assert listed(status="dead") == []
    for name in ["kind", "status", "cursor"]:
        assert problem(api.call("GET", f"/v1/jobs?{name}=YWJj"))["field"] == name


def test_a_story_is_told_and_a_failure_is_retried(belfry):
    belfry.init()
    remind(belfry, "ann", time=soon(-7200))
    work(belfry)
    api = belfry.api()
    assert ok(api.call("GET", "/v1/why/ann")) == report(belfry, "why", "ann")
    problem(api.call("GET", "/v1/why/bob"), 404)
    for mistake in [{"id": "ann"}, {"ids": []}, {"ids": [7]}, {"ids": ["bob"]}, {"reason": ""}]:
        refusal = problem(api.call("POST", "/v1/retry", {**mistake, "execute": True}))
        assert refusal["field"] in mistake
    assert ok(api.call("POST", "/v1/retry", {"ids": ["ann"]}))["reminders"] == 1
    assert states(belfry) == {"ann": "expired"}

    ok(api.call("POST", "/v1/retry", {"ids": ["ann"], "execute": True}))
    belfry.work_until_idle()

    assert reached(belfry) == ["ann"]


def test_the_fleet_is_paused_and_resumed(belfry):
    belfry.init()
    api = belfry.api()
    problem(api.call("POST", "/v1/pause", {"kind": "ranks"}))
    problem(api.call("POST", "/v1/pause?kind="))

    assert ok(api.call("POST", "/v1/pause?kind=ranks")) == {"paused": ["ranks"]}
    assert report(belfry, "status")["paused"] == ["ranks"]
    assert ok(api.call("POST", "/v1/resume")) == {"paused": []}
