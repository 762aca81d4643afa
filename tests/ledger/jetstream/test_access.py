import asyncio
import datetime
import ipaddress

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ledger.errors import LedgerError, UnreachableError
from ledger.jetstream.access import NatsAccess, connected
from ledger.jetstream.provision import doubts
from tests.support.nats import NatsServer


def connects(access):
    async def attempt():
        async with connected(access) as client:
            await client.flush()
            return client.is_connected

    return asyncio.run(attempt())


def self_signed(folder):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "loopback")])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False
        )
        .sign(key, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    (folder / "cert.pem").write_bytes(certificate.public_bytes(pem))
    (folder / "key.pem").write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
    return folder / "cert.pem", folder / "key.pem"


def test_a_password_comes_from_a_url_or_a_file_and_is_never_shown(tmp_path, monkeypatch):
    with NatsServer(tmp_path, authorization={"user": "lab", "password": "s3cr@t"}) as server:
        assert connects(NatsAccess(f"nats://lab:s3cr%40t@127.0.0.1:{server.port}/name"))
        (tmp_path / "password").write_bytes(b"\xef\xbb\xbfs3cr@t\r\n")
        monkeypatch.setenv("KLEDGER_NATS_USER", "lab")
        monkeypatch.setenv("KLEDGER_NATS_PASSWORD_FILE", str(tmp_path / "password"))
        access = NatsAccess.from_environment(server.url)
        assert connects(access)
        wrong = NatsAccess(f"nats://lab:s3cr-wrong@127.0.0.1:{server.port}")
        for _ in range(20):  # the server's hanging up may or may not arrive as a reset
            with pytest.raises(UnreachableError, match="Authorization") as refusal:
                connects(wrong)
        assert "s3cr" not in f"{refusal.value} {wrong!r} {access!r} {wrong.display}"


def test_mutual_tls(tmp_path):
    cert, key = self_signed(tmp_path)
    tls = {"cert_file": str(cert), "key_file": str(key), "ca_file": str(cert), "verify": True, "timeout": 30}
    with NatsServer(tmp_path, tls=tls) as server:
        url = f"tls://127.0.0.1:{server.port}"
        assert connects(NatsAccess(url, tls_ca=cert, tls_cert=cert, tls_key=key))
        with pytest.raises(UnreachableError, match="certificate verify failed"):
            connects(NatsAccess(url, tls_cert=cert, tls_key=key))


def test_tls_is_never_dropped_and_a_dead_server_is_passed_over(tmp_path):
    with NatsServer(tmp_path / "up") as server:
        with pytest.raises(UnreachableError):
            connects(NatsAccess(f"tls://127.0.0.1:{server.port}"))
        down = NatsServer(tmp_path / "down")
        assert all(connects(NatsAccess(f"{down.url}, {server.url}")) for _ in range(6))


@pytest.mark.parametrize("url", ["", "http://lab:s3cret@host", "nats://lab:s3cret@host:port", "nats://a,"])
def test_a_bad_url_is_refused_without_being_echoed(url):
    with pytest.raises(LedgerError, match="has the form") as refusal:
        NatsAccess(url)
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("version", "replicas", "wanted", "doubt"),
    [
        ((2, 9, 10), 1, 1, "not synced"),
        ((2, 10, 22), 3, 3, "not synced"),
        ((2, 10, 23), 3, 3, "older than 2.12.3"),
        ((2, 12, 3), 1, 3, "not the 3 asked for"),
        ((2, 10, 0), 1, 1, None),
        ((2, 12, 3), 3, 3, None),
    ],
)
def test_doubts_about_a_server(version, replicas, wanted, doubt):
    assert [doubt in each for each in doubts(version, replicas, wanted)] == ([True] if doubt else [])
