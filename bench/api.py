"""The API, beside MongoDB doing the same writes and reads for the same client."""

from bench import data
from bench.contenders import node
from bench.session import Meter, Session

OPERATIONS = {
    "create": "single creates",
    "batch": "batch creates",
    "presence": "presence reports",
    "box": "box queries",
}


def api(session: Session) -> None:
    users, seconds = session.size(10_000, 100), session.size(2000, 200) / 1000
    with session.site() as site:
        data.store_users(site.belfry.db, users)
        site.belfry.init()
        server = site.belfry.api()
        for operation, label in OPERATIONS.items():
            ways = {f"Belfry, {label}": "api", f"MongoDB, {label}": "mongo"}
            options = {"operation": operation, "api": server.address, "users": users}
            for name in session.turns(*ways):
                workers = {"worker": [server]} if ways[name] == "api" else {}
                meter = Meter({**workers, "mongod": [site.mongod]})
                load = node(site, "load", through=ways[name], seconds=seconds, **options)
                done = load.wait_for_event("done")
                rate = done["count"] / done["seconds"]
                session.record(name, {"a second": rate} | meter.read(done["count"]))
