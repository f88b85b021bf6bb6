"""Repeats: their occurrences against an oracle, and their way through the executor."""

import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from harness.client import FUTURE, MESSAGE, all_pages, ok, reminder, soon

MINUTE = timedelta(minutes=1)
WINDOW = timedelta(days=3)
# Changes at 02:00 and at midnight, of half an hour and of two, and none.
ZONES = [
    *("America/New_York", "Europe/Brussels", "America/Havana", "America/Santiago"),
    *("Australia/Lord_Howe", "Pacific/Chatham", "Antarctica/Troll", "Asia/Kathmandu"),
]


def any_field(chance, low, high, favourites):
    """A field's text, and the values that it stands for."""
    first, last = sorted(chance.choice(favourites) for _ in range(2))
    step = chance.randint(2, max(2, high // 3))
    return chance.choice(
        [
            ("*", set(range(low, high + 1))),
            (f"*/{step}", set(range(low, high + 1, step))),
            (f"{first}", {first}),
            (f"{first},{last}", {first, last}),
            (f"{first}-{last}", set(range(first, last + 1))),
            (f"{first}-{last}/{step}", set(range(first, last + 1, step))),
        ]
    )


def any_cron(chance, around):
    near = [around + timedelta(days=days) for days in range(-1, 3)]
    fields = [
        any_field(chance, 0, 59, [0, 15, 30, 45, 59]),
        any_field(chance, 0, 23, [0, 1, 2, 2, 3, 23]),
        any_field(chance, 1, 31, [min(day.day, 28) for day in near]),
        ("*", set(range(1, 13))),
        any_field(chance, 0, 6, range(7)),
    ]
    for day_field, everything in [(2, range(1, 32)), (4, range(7))]:
        if chance.random() < 0.7:
            fields[day_field] = ("*", set(everything))
    return zip(*fields, strict=True)


def oracle(texts, values, zone, start):
    """Every occurrence within WINDOW after `start`, by trying each minute."""
    minutes, hours, days, _, weekdays = values
    starred = [text.startswith("*") for text in texts]

    def matches(wall):
        if wall.minute not in minutes or wall.hour not in hours:
            return False
        day_tests = wall.day in days, wall.isoweekday() % 7 in weekdays
        return all(day_tests) if starred[2] or starred[4] else any(day_tests)

    span = [start + count * MINUTE for count in range(-1440, WINDOW // MINUTE + 1440)]
    if starred[0] or starred[1] or len(hours) == 24:
        times = {time for time in span if matches(time.astimezone(zone))}
    else:
        # zoneinfo takes a repeated wall time for its first instant, and shifts a skipped one.
        times = {wall.replace(tzinfo=zone).astimezone(UTC) for wall in span if matches(wall)}
    return sorted(time for time in times if start < time <= start + WINDOW)


def clock_changes(zone):
    hours = [datetime(2040, 1, 1, tzinfo=UTC) + timedelta(hours=count) for count in range(8760)]
    offsets = [hour.astimezone(zone).utcoffset() for hour in hours]
    return [hours[i] for i in range(1, len(hours)) if offsets[i] != offsets[i - 1]] or hours[:1]


def test_occurrences_equal_a_brute_force_oracle(api):
    chance = random.Random(4)
    changes = {name: clock_changes(ZoneInfo(name)) for name in ZONES}
    cases = []
    for _ in range(500):
        zone = chance.choice(ZONES)
        start = chance.choice(changes[zone]) + round(chance.triangular(-300, 90, -30)) * MINUTE
        texts, values = any_cron(chance, start)
        repeat = {"cron": " ".join(texts), "timeZone": zone}
        cases.append((repeat, start, oracle(texts, values, ZoneInfo(zone), start)))
    batch = [
        reminder(id=n, repeat=case[0], time=case[1].isoformat()) for n, case in enumerate(cases)
    ]
    assert ok(api.call("POST", "/v1/reminders/batch", batch))["failed"] == 0

    for shown, (repeat, start, want) in zip(all_pages(api, "/v1/reminders"), cases, strict=True):
        got = [datetime.fromisoformat(text) for text in shown["nextOccurrences"][1:]]
        assert [time for time in got if time <= start + WINDOW] == want[:4], (repeat, start)
    assert sum(bool(want) for _, _, want in cases) > 400


def test_a_repeat_without_a_time_starts_next_and_follows_a_new_schedule(api):
    def time_after(method, body):
        return datetime.fromisoformat(ok(api.call(method, "/v1/reminders/r", body))["time"])

    ok(api.call("PUT", "/v1/users/ann", {"timeZone": "Asia/Seoul"}))
    first = time_after("PUT", reminder(time=None, repeat={"cron": "0 9 29 2 *"}))
    assert (first > soon(), first.month, first.day, first.hour) == (True, 2, 29, 0)

    assert time_after("PATCH", {"time": FUTURE}).year == 2040
    assert (
        time_after("PATCH", {"repeat": {"cron": "0 9 29 2 *", "until": "2050-01-01"}}).year == 2040
    )
    assert time_after("PATCH", {"repeat": {"cron": "0 10 29 2 *"}}) == first + timedelta(hours=1)


def run_once(belfry, **settings):
    belfry.creator("reminders", look_ahead="0s")
    belfry.work_until_idle(kinds="reminders", **settings)


def test_the_zone_is_the_reminders_else_the_users_else_the_setting(belfry):
    belfry.init()
    belfry.db.users.insert_many(
        [{"_id": "ann", "fcmToken": "a", "timeZone": "Asia/Seoul"}, {"_id": "bob", "fcmToken": "b"}]
    )
    leap_noon = {"cron": "0 12 29 2 *"}
    belfry.db.reminders.insert_many(
        [
            reminder(_id=12, time=soon(), repeat={**leap_noon, "timeZone": "UTC"}),
            reminder(_id=3, time=soon(), repeat=leap_noon),
            reminder(_id=8, time=soon(), repeat=leap_noon, userId="bob"),
        ]
    )

    run_once(belfry, time_zone="Asia/Dubai")

    assert len(belfry.standin.accepted()) == 3
    for stored in belfry.db.reminders.find():
        assert (stored["time"].day, stored["time"].hour) == (29, stored["_id"])
        assert (stored["state"], stored["previous"]["state"]) == ("scheduled", "sent")


def test_downtime_leaves_at_most_one_catch_up(belfry):
    """Each series ends before now, so that no further occurrence comes due during the test."""
    belfry.init()
    end = soon(-60).replace(second=0, microsecond=0)
    for user, downtime in [("day", timedelta(days=1)), ("while", timedelta(minutes=30))]:
        belfry.db.users.insert_one({"_id": user, "fcmToken": user})
        repeat = {"cron": "* * * * *", "until": end}
        belfry.db.reminders.insert_one(reminder(userId=user, time=end - downtime, repeat=repeat))

    for _ in range(3):
        run_once(belfry)

    assert sorted(push.token for push in belfry.standin.accepted()) == ["day", "while"]
    assert belfry.db.reminders.distinct("state") == ["sent"]


def test_a_put_repeated_after_the_first_occurrence_sends_nothing_more(belfry, api):
    ok(api.call("PUT", "/v1/users/ann", {"fcmToken": "t"}))
    body = {"userId": "ann", "time": soon().isoformat(), "message": MESSAGE}

    for _ in range(2):
        ok(api.call("PUT", "/v1/reminders/r", {**body, "repeat": {"cron": "0 0 29 2 *"}}))
        run_once(belfry)

    assert len(belfry.standin.accepted()) == 1
    assert "-02-29T00:00" in ok(api.call("GET", "/v1/reminders/r"))["time"]


def test_a_bad_repeat_written_directly_fails_with_its_cause(belfry):
    belfry.init()
    belfry.db.users.insert_one({"_id": "ann", "fcmToken": "t"})
    belfry.db.reminders.insert_one(reminder(time=soon(), repeat={"cron": "0 25 * * *"}))

    run_once(belfry)

    stored = belfry.db.reminders.find_one()
    assert (stored["state"], "repeat.cron" in stored["reason"]) == ("failed", True)
