"""`kledger import`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from api.cli.connection import Origin, SignTo, connect, destination, required_key
from api.cli.import_flags import reads_files
from api.cli.options import DEFAULT_URL, Json, KeyFile, Url, Vkey

if TYPE_CHECKING:
    from ledger.importers import Options

__all__ = ["reads_files", "register"]

Files = Annotated[
    list[Path],
    typer.Argument(metavar="FILE...", help="Files or folders, plain, gzip or zstd; - is standard input."),
]


def register(app: typer.Typer) -> None:
    app.command("import")(import_files)


@reads_files
def import_files(
    files: Files,
    reading: "Options",
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would be published. Needs no key.")
    ] = False,
    skip_invalid: Annotated[
        bool, typer.Option("--skip-invalid", help="Publish the sound rows of a file that has bad ones.")
    ] = False,
    as_rerun: Annotated[
        bool, typer.Option("--as-rerun", help="Report the results as reruns of the runs that they match.")
    ] = False,
    all_matches: Annotated[
        bool, typer.Option("--all-matches", help="With --as-rerun: report a result for every run it matches.")
    ] = False,
    attach: Annotated[
        list[Path] | None,
        typer.Option(
            "--attach", metavar="PATH", help="Kernel source, a log or raw samples to upload. Repeatable."
        ),
    ] = None,
    sign_to: SignTo = None,
    origin: Origin = None,
    url: Url = DEFAULT_URL,
    key: KeyFile = None,
    vkey: Vkey = None,
    as_json: Json = False,
) -> None:
    """Publish a harness's result files as signed runs.

    Importing again adds nothing, and finishes an import that was interrupted.
    """
    from api.cli import import_report
    from ledger.client import Client, SigningKey
    from ledger.publishing import ingestion, reruns
    from ledger.publishing.plan import Plan

    if all_matches and not as_rerun:
        raise typer.BadParameter("it goes with --as-rerun", param_hint="--all-matches")
    with Plan(files, reading, attach or ()) as plan:
        with _progress("Reading") as advance:
            plan.read(skip_invalid, advance)
        rehearsed = []
        if dry_run and as_rerun:
            with connect(url, None, vkey) as ledger, _progress("Matching", plan.runs.total()) as advance:
                plan.report.accepted = sum(1 for _ in reruns.match(plan, ledger, all_matches, advance))
        elif dry_run:
            rehearsed = import_report.first_rows(ingestion.rehearse(plan))
        elif plan.size:
            with (
                destination(url, key, vkey, sign_to, origin) as to,
                _progress("Publishing", plan.runs.total()) as advance,
            ):
                if as_rerun:
                    with nullcontext(to) if isinstance(to, Client) else connect(url, None, vkey) as ledger:
                        reruns.report_reruns(
                            plan, reruns.match(plan, ledger, all_matches, advance), to, ledger
                        )
                else:
                    ingestion.ingest(plan, to, SigningKey.load(required_key(key)).id, advance)
    report = plan.report
    report.failed |= as_rerun and not (report.accepted or report.duplicate or report.signed)
    import_report.show(report, rehearsed, "rerun" if as_rerun else "run", dry_run=dry_run, as_json=as_json)
    raise typer.Exit(int(report.failed))


@contextmanager
def _progress(doing: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """A bar on standard error, if that is a terminal."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    console = Console(stderr=True)
    columns = (doing, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(doing, total=total)
        yield lambda count: bar.advance(task, count)
