"""Reading result files. The names exported here are public; the modules behind them are not.

A package adds a format by offering an `Importer` under the entry point group `kledger.importers`.
"""

from ledger.errors import Rejection
from ledger.importers import build
from ledger.importers.figures import Figures, Statistics
from ledger.importers.items import (
    Described,
    Invalid,
    Item,
    Loose,
    Note,
    Result,
    Retraction,
    Skipped,
    Supersession,
)
from ledger.importers.options import OptionError, Options
from ledger.importers.reading.files import InputFile
from ledger.importers.registry import Importer, read, results
from ledger.importers.times import instant_of

__all__ = [
    "Described",
    "Figures",
    "Importer",
    "InputFile",
    "Invalid",
    "Item",
    "Loose",
    "Note",
    "OptionError",
    "Options",
    "Rejection",
    "Result",
    "Retraction",
    "Skipped",
    "Statistics",
    "Supersession",
    "build",
    "instant_of",
    "read",
    "results",
]
