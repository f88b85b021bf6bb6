"""The dashboard in headless Chromium. Each test leaves screenshots in its temporary folder."""

import shutil
from contextlib import closing

import pytest

from harness.browser import Browser
from harness.client import reminder, soon
from harness.needs import require
from harness.operating import broadcast, reached, remind, report, work
from harness.waiting import wait_for

pytestmark = pytest.mark.slow

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'


@pytest.fixture
def browser(tmp_path):
    require("chromium", shutil.which("chromium"))
    with closing(Browser(tmp_path / "chromium")) as browser:
        yield browser
        assert browser.errors() == []


def visit(browser, belfry, **settings):
    api = belfry.api(**settings)
    browser.open(f"http://{api.address}/")
    return api


def look_up(browser, name, user=""):
    browser.fill("#why-id", name)
    browser.fill("#why-user", user)
    browser.click("#why button")


def require_it_fits_every_screen(browser, folder):
    backgrounds = set()
    for width, scheme in [(1280, "light"), (1280, "dark"), (360, "light")]:
        browser.look(width, 800, scheme)
        wait_for(lambda w=width: browser.evaluate("document.documentElement.scrollWidth") == w)
        backgrounds.add(browser.evaluate("getComputedStyle(document.body).backgroundColor"))
        browser.screenshot(folder / f"{width}-{scheme}.png")
    assert len(backgrounds) == 2


def test_it_asks_for_the_key_and_explains_an_empty_installation(belfry, browser, tmp_path):
    api = visit(browser, belfry, api_key="clé")
    browser.fill("#key", "wrong")
    browser.click("#sign-in button")
    browser.wait_for_text("#sign-in", "That key was refused")
    assert browser.text("main") == ""
    browser.screenshot(tmp_path / "key.png")

    browser.fill("#key", "clé")
    browser.click("#sign-in button")

    browser.wait_for_text("#warnings", "run belfry init")
    for panel in ["pushes", "lateness", "upcoming", "failures", "tiers", "executors", "jobs"]:
        browser.wait_for_text(f"#{panel} .empty", "no" if panel in ("tiers", "jobs") else "No")
    require_it_fits_every_screen(browser, tmp_path)
    assert all(url.startswith(f"http://{api.address}/") for url in browser.requested())

    api.stop()
    browser.wait_for_text("#outage", "belfry-api does not answer")


def test_it_shows_a_running_fleet(belfry, browser, tmp_path):
    belfry.init()
    remind(belfry, *[f"user-{number}" for number in range(30)])
    belfry.standin.reply(404, "UNREGISTERED", token="user-7")
    peak = soon(6 * 3600)
    belfry.db.reminders.insert_many(reminder(time=peak) for _ in range(300))
    belfry.db.members.insert_one({"subscription": {"memberRank": "gold"}})
    work(belfry)
    belfry.executor(rate=50).wait_until_ready()
    wait_for(lambda: belfry.db.belfry_executors.find_one({"rate": 50, "problems": {}}))

    visit(browser, belfry)

    browser.wait_for_text("#health", "Healthy, peak ahead")
    browser.wait_for_text("#tiles", "29\n\nof 30 attempts")
    browser.wait_for_text("#warnings", "At 50 a second, the last would leave 5 s late")
    browser.wait_for_text("#failures", "UNREGISTERED")
    browser.wait_for_text("#tiers", "gold")
    browser.wait_for_text("#executors", "ready")
    browser.wait_for_text("#jobs", "completed")
    for mark in ["#pushes rect.dead", "#lateness .chart .p99", "#upcoming rect.late"]:
        assert browser.evaluate(f"document.querySelector('{mark}') !== null"), mark
    look_up(browser, "user-7")
    browser.wait_for_text("#story table", "UNREGISTERED")
    require_it_fits_every_screen(browser, tmp_path)

    browser.fill("#job-status", "dead")
    browser.wait_for_text("#jobs", "no such jobs")
    look_up(browser, "nobody")
    browser.wait_for_text("#story", "no reminder or broadcast has this id")


def test_it_retries_and_pauses_after_asking(belfry, browser, tmp_path):
    belfry.init()
    remind(belfry, "ann", "bob")
    belfry.standin.reply(403, "SENDER_ID_MISMATCH", times=2)
    work(belfry)
    belfry.executor()
    visit(browser, belfry)

    look_up(browser, "ann")
    browser.click("#story button")
    browser.click("#question-yes")
    browser.wait_for_text("#story", "It was sent")
    browser.click("#failures button")
    browser.wait_for_text("#question", "1 reminder: ")
    browser.screenshot(tmp_path / "question.png")
    assert reached(belfry) == ["ann"]
    browser.click("#question-yes")
    browser.wait_for_text("#failures", "No reminder failed")
    belfry.standin.wait_for_accepted(2)

    browser.click("#kinds button")
    browser.click("#question-no")
    assert report(belfry, "status")["paused"] == []
    browser.click("#brake")
    browser.click("#question-yes")
    browser.wait_for_text("#health", "Paused")
    assert len(report(belfry, "status")["paused"]) == 3
    browser.click("#brake")
    browser.wait_for_text("#health", "Healthy")


def test_stored_text_is_shown_as_text(belfry, browser):
    belfry.init()
    name = f"a/b?c#{MARKUP}"
    failed = reminder(_id=name, userId=MARKUP, time=soon(), state="failed", reason=MARKUP)
    dead = {"_id": MARKUP, "kind": "ranks", "status": "dead", "due": soon(), "size": 0}
    belfry.db.reminders.insert_one(failed)
    belfry.db.belfry_jobs.insert_one(dead | {"reason": MARKUP})
    belfry.db.members.insert_one({"subscription": {"memberRank": MARKUP}})
    broadcast(belfry, "news")
    visit(browser, belfry)

    look_up(browser, name)
    for panel in ["#story", "#failures", "#tiers", "#jobs"]:
        browser.wait_for_text(panel, MARKUP)
    look_up(browser, "news", MARKUP)
    browser.wait_for_text("#story", f"news\nUser\n{MARKUP}")
    browser.click("#failures button")
    browser.wait_for_text("#question", f"1 reminder: {MARKUP}")

    assert browser.evaluate("document.querySelectorAll('main img, b, dialog img').length") == 0
