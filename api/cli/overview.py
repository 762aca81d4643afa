"""The commands as `kledger --help` lists them: by who uses them, in the order in which they are needed."""

from typing import Any

from typer.core import TyperGroup

SECTIONS = {
    "Run a ledger": "demo serve init rebuild restore",
    "Publish results": "import check validate digest submit",
    "Read": "runs show history groups group records compare trend suites summary cite events",
    "Add evidence": "queue rerun attest dispute",
    "Correct": "retract supersede withdraw",
    "Administer": "key policy resolve invalidate",
    "Audit": "audit export receipt verify watch",
}
_ORDER = " ".join(SECTIONS.values()).split()


class Overview(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.commands = dict(sorted(self.commands.items(), key=lambda named: _ORDER.index(named[0])))

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, _ORDER))
        for title, names in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [
                        (name.ljust(width), self.commands[name].get_short_help_str(200))
                        for name in names.split()
                    ]
                )

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if args and (flag := args[0].partition("=")[0]) in ("--url", "--key", "--vkey", "--json"):
            ctx.fail(f"{flag} goes after the command, as in `kledger COMMAND {flag}`.")
        return super().parse_args(ctx, args)
