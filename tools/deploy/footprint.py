"""Measures each program's memory and CPU, for the requests in deploy/k8s. After ./dev build, up:

PATH=$PWD/.dev/tools/bin:$PATH PYTHONPATH=tests python tools/deploy/footprint.py
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from harness.belfry import Belfry, installation
from harness.process import Process
from harness.servers import scratch_folder, shared_addresses
from harness.waiting import wait_for

REMINDERS = 100_000
MEMBERS, DAYS = 300, 360
REQUESTS = 500
IDLE_SECONDS = 20


@contextmanager
def measured(what: str, program: Process) -> Iterator[None]:
    before = program.cpu_seconds()
    yield
    cpu = program.cpu_seconds() - before
    print(f"{what:40} {cpu:6.2f} s of CPU, peak {program.memory_mb(peak=True):4.0f} MB", flush=True)


def store_work(belfry: Belfry) -> None:
    now = datetime.now(UTC)
    message = {"notification": {"title": "Reminder", "body": "x" * 200}}
    belfry.db.users.insert_many({"_id": n, "fcmToken": f"{n:0160}"} for n in range(REMINDERS))
    belfry.db.reminders.insert_many(
        {"userId": n, "time": now, "message": message} for n in range(REMINDERS)
    )
    belfry.db.members.insert_many({"_id": n} for n in range(MEMBERS))
    belfry.db.membershipHistory.insert_many(
        {"memberId": n, "date": now - timedelta(days=day)}
        for n in range(MEMBERS)
        for day in range(DAYS)
    )


def measure(belfry: Belfry) -> None:
    belfry.init()
    store_work(belfry)
    creator = belfry.watcher()
    with measured(f"creator, {REMINDERS} reminders", creator):
        wait_for(lambda: not belfry.db.reminders.find_one({"state": None}), timeout=600)

    sender = belfry.executor("--kinds", "reminders,broadcasts")
    with measured(f"push executor, {REMINDERS} pushes", sender):
        wait_for(lambda: not belfry.db.reminders.find_one({"state": "queued"}), timeout=600)
    assert belfry.standin.counts()["accepted"] >= REMINDERS

    ranker = belfry.executor("--kinds", "ranks")
    with measured(f"rank executor, {MEMBERS} members", ranker):
        wait_for(lambda: not belfry.db.members.find_one({"subscription": None}), timeout=600)

    api = belfry.api()
    with measured(f"API, {REQUESTS} requests", api):
        for n in range(REQUESTS):
            reminder = {"userId": n, "time": "2100-01-01T00:00:00Z", "message": {"data": {}}}
            assert api.call("POST", "/v1/reminders", reminder).status == 201

    idle = f"{IDLE_SECONDS} s idle"
    with (
        measured(f"creator, {idle}", creator),
        measured(f"push executor, {idle}", sender),
        measured(f"rank executor, {idle}", ranker),
        measured(f"API, {idle}", api),
    ):
        time.sleep(IDLE_SECONDS)


if __name__ == "__main__":
    addresses = shared_addresses()
    if addresses is None:
        raise SystemExit("run ./dev up first")
    with scratch_folder() as folder, installation(addresses, folder) as belfry:
        measure(belfry)
