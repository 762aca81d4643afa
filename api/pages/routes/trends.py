"""An implementation over time, and over a suite."""

from typing import Annotated
from urllib.parse import parse_qsl, urlencode

from fastapi import Query, Response

from api.http.reading import Paged, site_of
from api.http.routes.trends import Bounded, WantedRegressions
from api.pages.charts.series import trend_chart
from api.pages.charts.speedups import speedup_ends
from api.pages.page_request import Context, ForPage, page_router
from api.pages.routes.lookups import filter_choices
from ledger import limits
from ledger.answers.trends import Lineage, Samples
from projections.policy.regression import SMALLEST_CHANGE, THRESHOLD
from projections.policy.speedup import USUAL_PS
from projections.queries.snapshot import Snapshot
from projections.queries.tracking import suite_summary, suites, trend
from projections.queries.tracking.lineages import NO_PROJECT, Selector
from projections.queries.tracking.regressions import list_regressions

router = page_router()


@router.get("/regressions")
async def regressions_page(page: ForPage, wanted: WantedRegressions, paging: Paged) -> Response:
    def gather(snapshot: Snapshot) -> Context:
        findings = list_regressions(snapshot, wanted, paging)
        return {**filter_choices(snapshot), "findings": findings, "threshold": SMALLEST_CHANGE}

    return await page.show("regressions.html", gather)


@router.get("/trend")
async def trend_page(
    page: ForPage,
    run: str | None = None,
    implementation: str | None = None,
    workload: str | None = None,
    project: str | None = None,
    operator: str | None = None,
    hardware: str | None = None,
    host: str | None = None,
    since: str | None = None,
    threshold: Annotated[Bounded, Query()] = THRESHOLD,
) -> Response:
    query = trend.TrendQuery(
        run, implementation, workload, project, operator, hardware, host, since, threshold
    )

    def gather(snapshot: Snapshot) -> Context:
        found = trend.trend(snapshot, query)
        return {"trend": found, "charts": [*map(trend_chart, found.segments)]}

    return await page.show("trend.html", gather)


@router.get("/suites")
async def suites_page(page: ForPage, paging: Paged, q: str | None = None) -> Response:
    return await page.show(
        "suites.html", lambda snapshot: {"suites": suites.list_suites(snapshot, q, paging)}
    )


@router.get("/suites/{ref:path}")
async def suite_page(ref: str, page: ForPage) -> Response:
    return await page.show(
        "suite.html", lambda snapshot: {"suite": suites.get_suite(snapshot, ref), "most": limits.PAGE_MOST}
    )


@router.get("/summary")
async def summary_page(
    page: ForPage,
    suite: str,
    implementation: str,
    project: str | None = None,
    operator: str | None = None,
    revision: str | None = None,
    baseline: str | None = None,
    baseline_project: Annotated[str | None, Query(alias="baselineProject")] = None,
    baseline_operator: Annotated[str | None, Query(alias="baselineOperator")] = None,
    baseline_revision: Annotated[str | None, Query(alias="baselineRevision")] = None,
    hardware: str | None = None,
    host: str | None = None,
    setting: str | None = None,
    samples: Samples = "latest",
    p: Annotated[list[Bounded] | None, Query(max_length=20)] = None,
    against: str | None = None,
) -> Response:
    ours = Selector(implementation, project, operator, revision)
    theirs = Selector(baseline, baseline_project, baseline_operator, baseline_revision) if baseline else None
    if against:
        chosen = dict(parse_qsl(against, keep_blank_values=True))
        theirs = Selector(
            chosen.get("name", against), chosen.get("project"), chosen.get("operator"), baseline_revision
        )
    query = suite_summary.SummaryQuery(suite, ours, theirs, hardware, host, setting, samples, p or USUAL_PS)
    site, root_at = site_of(page.request), page.reading.service.node.replica.root_at

    def gather(snapshot: Snapshot) -> Context:
        summary = suite_summary.summary(snapshot, query, site, root_at(snapshot.size))
        found = suites.get_suite(snapshot, summary.suite.id)
        choices = [*found.implementations[: limits.PAGE_MOST], *filter(None, [summary.baseline])]
        return {
            "summary": summary,
            "ends": speedup_ends(summary.items),
            "suite": found,
            "baselines": {_choice(entrant): entrant for entrant in choices},
            "chosen": summary.baseline and _choice(summary.baseline),
        }

    return await page.show("summary.html", gather)


def _choice(lineage: Lineage) -> str:
    """One field of a form has to name all three parts."""
    return urlencode(
        {"name": lineage.name, "project": lineage.project or NO_PROJECT, "operator": lineage.operator}
    )
