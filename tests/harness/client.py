"""Calls to belfry-api that tests repeat."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

from harness.program import Api, Response

MESSAGE = {"notification": {"title": "Stand up"}}
FUTURE = "2040-03-01T09:00:00.000Z"


def reminder(**fields: object) -> dict[str, object]:
    """A valid one for the user ann; a field that is None is left out."""
    whole = {"userId": "ann", "time": FUTURE, "message": MESSAGE, **fields}
    return {name: value for name, value in whole.items() if value is not None}


def ok(response: Response, status: int | None = None) -> Any:
    """The body of a reply that has this status, or any 2xx."""
    assert response.status in ([status] if status else range(200, 300)), response.text
    return response.json() if response.text else None


def problem(response: Response, status: int = 400) -> Any:
    assert (response.status, response.json().get("status")) == (status, status), response.text
    assert response.headers["Content-Type"] == "application/problem+json"
    return response.json()


def all_pages(api: Api, path: str, **query: object) -> Iterator[Any]:
    while True:
        page = ok(api.call("GET", f"{path}?{urlencode(query)}"))
        yield from page["items"]
        if page["next"] is None:
            return
        query["cursor"] = page["next"]


def soon(seconds: float = 0) -> datetime:
    """In whole milliseconds, as MongoDB stores it."""
    return datetime.fromtimestamp(round(time.time() + seconds, 3), UTC)


def milliseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)
