import pytest

from ledger.errors import LedgerError
from ledger.jetstream.access import NatsAccess
from ledger.node import founding
from ledger.node.config import NodeConfig, Role
from ledger.node.founding import identify, initialise
from ledger.signing.keys import SigningKey
from ledger.storage.folder import DataFolder
from ledger.storage.reader import ReplicaReader

UNUSED_NATS = NatsAccess("nats://127.0.0.1:1")  # identify never connects


def test_a_founded_ledger_has_entry_0_and_needs_no_owner_key_afterwards(tmp_path):
    folder, key = DataFolder(tmp_path), initialise(tmp_path, "example.org/lab", "lab", "acme")
    assert [path.stat().st_mode & 0o777 for path in (folder.admin_key, folder.log_key)] == [0o600, 0o600]
    assert ReplicaReader(folder).size == 1
    folder.admin_key.unlink()
    identity = identify(folder, NodeConfig(tmp_path))
    assert (identity.key, identity.subjects.name) == (key, "lab")


def test_founding_that_is_cut_short_is_done_again(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(founding, "claim", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            initialise(tmp_path)
    folder = DataFolder(tmp_path)
    key = identify(folder, NodeConfig(tmp_path)).key
    assert ReplicaReader(folder).checkpoint.origin == key.name


@pytest.mark.parametrize("kept", ["log.key", "replica.db"])
def test_no_new_ledger_starts_on_the_remains_of_one(tmp_path, kept):
    initialise(tmp_path)
    for path in tmp_path.iterdir():
        if path.name != kept:
            path.unlink()
    with pytest.raises(LedgerError, match="never started there"):
        identify(DataFolder(tmp_path), NodeConfig(tmp_path))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"origin": "two words"}, "cannot name a log"),
        ({"name": "a.b"}, "cannot name"),
        ({"operator": "A B"}, "operator"),
    ],
)
def test_a_bad_name_founds_nothing(tmp_path, arguments, cause):
    with pytest.raises(LedgerError, match=cause):
        initialise(tmp_path, **arguments)
    assert [path.name for path in tmp_path.iterdir()] == ["lock"]


def test_a_folder_refuses_to_be_taken_for_another_ledger(tmp_path):
    data, other = tmp_path / "data", initialise(tmp_path / "other")
    initialise(data)
    SigningKey.generate().save(tmp_path / "wrong.key")
    for settings, cause in [
        ({"verifier_key": other}, "holds the ledger"),
        ({"origin": "example.org/else"}, "holds the ledger"),
        ({"name": "else"}, "named main"),
        ({"log_key": tmp_path / "wrong.key"}, "not the log key"),
        ({"role": Role.SEQUENCER}, "needs --nats"),
    ]:
        with pytest.raises(LedgerError, match=cause):
            identify(DataFolder(data), NodeConfig(data, **settings))


def test_an_empty_reader_must_be_told_its_ledger(tmp_path):
    with pytest.raises(LedgerError, match="--vkey"):
        identify(DataFolder(tmp_path), NodeConfig(tmp_path, Role.READER, UNUSED_NATS))


def test_a_folder_that_shared_a_nats_is_not_served_on_a_private_one(tmp_path):
    identify(DataFolder(tmp_path), NodeConfig(tmp_path, nats=UNUSED_NATS))
    with pytest.raises(LedgerError, match="would fork"):
        identify(DataFolder(tmp_path), NodeConfig(tmp_path))
