"""belfry import."""

import json
from datetime import UTC, datetime

import pytest
from bson import Decimal128, Int64, ObjectId, json_util

from harness.client import FUTURE, MESSAGE, reminder, soon
from harness.paths import ROOT

EXAMPLES = ROOT / "examples/import"
HEADER = "id,userId,time,ogTitle,ogImage,url\n"


@pytest.fixture
def load(belfry):
    """Imports a file's content, and returns the finished command with its `counts`."""
    belfry.init()

    def load(what, content, *flags, status=0):
        path = belfry.folder / "file"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        result = belfry.cli("import", what, path, "--json", *flags, status=status)
        result.counts = {name: n for name, n in json.loads(result.stdout or "{}").items() if n}
        return result

    return load


def lines(*records):
    return "".join(json_util.dumps(record) + "\n" for record in records)


def test_the_examples_import_and_a_second_run_changes_nothing(belfry, load):
    users, reminders = ((EXAMPLES / f"{name}.csv").read_text() for name in ["users", "reminders"])
    load("users", users)
    assert load("reminders", reminders, "--dry-run").counts["created"] == 3
    assert belfry.db.reminders.count_documents({}) == 0
    load("reminders", reminders)

    assert len(belfry.db.users.find_one({"_id": "ann"})["devices"]) == 2
    kimchi = belfry.db.reminders.find_one({"ogTitle": "김치 담그기"})
    assert kimchi["time"] == datetime(2040, 3, 26, 12, tzinfo=UTC)
    assert load("users", users).counts == {"rows": 3, "unchanged": 3}
    assert load("reminders", reminders).counts == {"rows": 3, "unchanged": 3}


def test_a_spreadsheets_file_gives_the_same_as_a_clean_one(belfry, load):
    clean = 'userId,time,ogTitle,ogImage,url\n007,2040-03-25 21:00,"a, ""b""\nc",i,u\n'
    load("reminders", clean, "--time-zone", "Asia/Seoul")
    (stored,) = belfry.db.reminders.find()
    assert (stored["userId"], stored["ogTitle"]) == ("007", 'a, "b"\nc')

    def with_separator(separator):
        return clean.replace(",", separator).replace(f"a{separator} ", "a, ")

    for saved in [
        "\ufeff" + clean.replace("\n", "\r\n"),
        clean.replace("\n", "\r").removesuffix("\r"),
        "sep=;\n" + with_separator(";"),
        with_separator("\t"),
        with_separator(" , "),
        clean.replace("userId,time,ogTitle,ogImage,url", "User ID,TIME,OGTITLE,og_image,Url"),
        "[March] reminders, by time,,\n,,\n\n" + clean + ",,,,\n\n",
        clean.replace("url\n", "url,,\n").replace("u\n", "u,,\n"),
        clean.replace("userId", ",userId").replace("007", '1,="007"'),
        clean.replace("2040-03-25 21:00", "3/25/2040 9:00 PM"),
        clean.replace("2040-03-25 21:00", "25.03.2040 21:00:00"),
    ]:
        counts = load("reminders", saved, "--time-zone", "Asia/Seoul").counts
        assert counts == {"rows": 1, "unchanged": 1}, saved


def test_each_layout_of_mongoexport_keeps_the_types(belfry, load):
    user = {"_id": ObjectId(), "fcmToken": "t", "joined": datetime(1960, 1, 1, tzinfo=UTC)}
    own = {"price": Decimal128("1.50"), "big": Int64(2**40), "tags": [ObjectId(), '}"]']}
    documents = [
        reminder(_id=key, userId=user["_id"], time=soon(3600), state="scheduled", **own)
        for key in [ObjectId(), 7, "seven"]
    ]
    load("users", lines(user))
    assert belfry.db.users.find_one() == user

    for text in [
        lines(*documents),
        json_util.dumps(documents),
        lines(*documents).replace('Z"', '+00:00"'),
        json_util.dumps(documents, indent=2, json_options=json_util.CANONICAL_JSON_OPTIONS),
        "\n".join(json_util.dumps(each, indent="\t") for each in documents),
    ]:
        belfry.db.reminders.delete_many({})
        load("reminders", text)
        assert [belfry.db.reminders.find_one(each["_id"]) for each in documents] == documents


def test_bad_rows_are_named_by_line_and_the_rest_is_stored(belfry, load):
    rows = [
        (f'a,ann,{FUTURE},"two\nlines",i,u', None),
        ("b,ann,01/03/2040 09:00Z,t,i,u", "may be 2040-03-01 or 2040-01-03"),
        ("c,ann,2040-03-01 09:00,t,i,u", "pass --time-zone"),
        (f"d,ann,{FUTURE},t,i,", "url: the template needs"),
        (f"e,ann,{FUTURE},one, two,i,u", "7 cells and the header 6"),
        (f"f,1.2E+17,{FUTURE},t,i,u", "rounded by a spreadsheet"),
        (f"g,ann,{FUTURE},caf\udce9,i,u", "not UTF-8"),
        (f'h,ann,{FUTURE},"say "hi"",i,u', "closing quotation mark"),
        (f"i,ann,{FUTURE},t,i,u", None),
    ]
    text = (HEADER + "\n".join(row for row, _ in rows)).encode(errors="surrogateescape")

    complaints = load("reminders", text, status=1).stderr.splitlines()

    causes = [cause for _, cause in rows if cause]
    for line, (complaint, cause) in enumerate(zip(complaints, causes, strict=True), start=4):
        assert f"line {line}: " in complaint and cause in complaint
    assert belfry.db.reminders.distinct("_id") == ["a", "i"]

    load("reminders", text, "--date-order", "dmy", "--time-zone", "UTC", status=1)
    assert belfry.db.reminders.count_documents({"time": datetime.fromisoformat(FUTURE)}) == 4


def test_a_user_who_gets_no_device_does_not_pass_unnoticed(load):
    result = load("users", "id,provider,pushKey\nann,,t\nbob,fcm,t\nTotal: 2\n", status=1)

    assert result.counts == {"rows": 3, "created": 1, "withoutDevice": 1, "refused": 2}
    assert "line 3: devices[0].token: is missing" in result.stderr


def test_a_file_that_cannot_be_read_says_why(belfry, load):
    good = json.dumps(reminder())
    for content, status, cause in [
        (f"{good}\n{good[:20]}\n[]\n{good}\n", 1, "line 2: not JSON"),
        (f"[{good},\n{good}", 1, "line 2: a bracket"),
        (HEADER + f'a,ann,{FUTURE},"open,i,u\n' + "x" * 2**21, 1, "line 2: the row is longer"),
        (HEADER.encode("utf-16"), 2, "not UTF-8"),
        ("id,time,note\n", 2, "no column userId"),
        ("userId,time,User_Id\n", 2, "two columns are named userId"),
        ("a,b\n1,2\n", 2, "with a header such as"),
    ]:
        assert cause in load("reminders", content, status=status).stderr
    assert "No such file" in belfry.cli("import", "users", "absent.csv", status=2).stderr


def test_a_second_run_undoes_no_send_or_cancel(belfry, load):
    belfry.db.users.insert_one({"_id": "ann", "fcmToken": "t"})
    text = lines(
        {"userId": "ann", "time": soon(), "message": MESSAGE},
        reminder(_id="sent elsewhere", time=soon(), state="sent"),
        reminder(_id="cancelled", time=soon(60)),
    )
    assert load("reminders", text).counts == {"rows": 3, "created": 3, "overdue": 1}
    belfry.db.reminders.update_one({"_id": "cancelled"}, {"$set": {"state": "cancelled"}})
    belfry.creator("reminders")
    belfry.work_until_idle(kinds="reminders")

    assert load("reminders", text).counts == {"rows": 3, "unchanged": 3}
    assert len(belfry.standin.accepted()) == 1


def test_many_batches_come_through_a_pipe_and_a_changed_file_updates_them(belfry, load):
    text = HEADER + "".join(f"r{n},{n},{FUTURE},old,i,u\n" for n in range(2500))

    assert "2500 new" in belfry.cli("import", "reminders", "-", input=text).stdout
    belfry.db.users.insert_one({"_id": 7, "fcmToken": "t"})
    assert load("reminders", text.replace("old", "new")).counts["updated"] == 2500

    assert belfry.db.reminders.count_documents({"ogTitle": "new"}) == 2500
    assert belfry.db.reminders.find_one("r7")["userId"] == 7
