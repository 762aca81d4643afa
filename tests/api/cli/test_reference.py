from pathlib import Path

from api.cli.reference import page


def test_the_reference_is_up_to_date():
    written = (Path(__file__).parents[3] / "docs" / "cli.md").read_text(encoding="utf-8")
    assert written == page(), "run: python -m api.cli.reference > docs/cli.md"


def test_every_command_and_option_is_explained():
    assert [line for line in page().splitlines() if line.endswith("|  |")] == []
