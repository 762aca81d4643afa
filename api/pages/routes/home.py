"""The front page."""

from fastapi import Response

from api.pages.routes.lookups import filter_choices
from api.pages.visit import Context, Visiting, page_router
from ledger.encoding import b64
from projections.queries import events, overview, records
from projections.queries.paging import Paging
from projections.queries.snapshot import Snapshot

router = page_router()

_LATEST = Paging(limit=8)


@router.get("/")
async def home_page(visit: Visiting) -> Response:
    node = visit.reading.service.node

    def gather(snapshot: Snapshot) -> Context:
        return {
            **filter_choices(snapshot),
            "ledger": overview.ledger_info(snapshot),
            "stats": overview.stats(snapshot),
            "records": records.list_records(snapshot, None, None, _LATEST).items,
            "events": events.list_outlines(snapshot, events.EventFilter(newest_first=True), _LATEST).items,
            "root": b64.encode(node.replica.root_at(snapshot.size)),
        }

    return await visit.show("home.html", gather)
