import hashlib

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st
from nacl.bindings import crypto_core_ed25519_add

from ledger.errors import LedgerError
from ledger.signing.ed25519 import is_weak, verify
from ledger.signing.keys import SigningKey

P, L = 2**255 - 19, 2**252 + 27742317777372353535851937790883648493
IDENTITY = (1).to_bytes(32, "little")
ORDER_8 = bytes.fromhex("c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a")
SEED = bytes(range(32))
KEY = SigningKey.from_seed(SEED)


def small_order_points():
    points = [ORDER_8]
    while points[-1] != IDENTITY:
        points.append(crypto_core_ed25519_add(points[-1], ORDER_8))
    return points


@given(st.binary(min_size=32, max_size=32), st.binary(max_size=200), st.integers(0, 511))
def test_libsodium_accepts_what_openssl_signs_and_no_altered_bit(seed, message, bit):
    key = SigningKey.from_seed(seed)
    signature = key.sign(message)
    assert not is_weak(key.public_key)
    assert verify(key.public_key, message, signature)
    assert not verify(key.public_key, message, (int.from_bytes(signature) ^ 1 << bit).to_bytes(64))


def test_s_must_be_below_the_group_order():
    signature = KEY.sign(b"m")
    assert not verify(
        KEY.public_key,
        b"m",
        signature[:32] + (int.from_bytes(signature[32:], "little") + L).to_bytes(32, "little"),
    )


def test_r_of_small_order_is_refused_though_the_equation_holds():
    secret = int.from_bytes(hashlib.sha512(SEED).digest()[:32], "little") & (2**254 - 8) | 2**254
    challenge = int.from_bytes(hashlib.sha512(IDENTITY + KEY.public_key + b"m").digest(), "little")
    assert not verify(KEY.public_key, b"m", IDENTITY + (challenge * secret % L).to_bytes(32, "little"))


def test_weak_keys_are_known_and_verify_nothing():
    assert len(small_order_points()) == 8
    not_canonical, off_the_curve = (P + 3).to_bytes(32, "little"), (2).to_bytes(32, "little")
    for key in [*small_order_points(), not_canonical, off_the_curve]:
        assert is_weak(key)
        assert not verify(key, b"anything", IDENTITY + bytes(32))


def test_a_key_file_is_private_and_never_overwritten(tmp_path):
    KEY.save(tmp_path / "key")
    with pytest.raises(LedgerError, match="never overwritten"):
        SigningKey.generate().save(tmp_path / "key")
    assert (tmp_path / "key").stat().st_mode & 0o777 == 0o600
    assert SigningKey.load(tmp_path / "key").id == KEY.id
    assert [path.name for path in tmp_path.iterdir()] == ["key"]


def pem_of(private, form=serialization.PrivateFormat.PKCS8, encryption=None):
    return private.private_bytes(serialization.Encoding.PEM, form, encryption or serialization.NoEncryption())


@pytest.mark.parametrize("form", [serialization.PrivateFormat.PKCS8, serialization.PrivateFormat.OpenSSH])
@pytest.mark.parametrize("encoding", ["ascii", "utf-8-sig", "utf-16"])
def test_keys_load_however_they_were_saved(form, encoding):
    text = pem_of(Ed25519PrivateKey.from_private_bytes(SEED), form).decode()
    assert SigningKey.from_pem(text.replace("\n", "\r\n").encode(encoding)).id == KEY.id


@pytest.mark.parametrize(
    ("pem", "cause"),
    [
        (b"hello", "not a private key"),
        (pem_of(ec.generate_private_key(ec.SECP256R1())), "not an Ed25519 key"),
        (
            pem_of(Ed25519PrivateKey.generate(), encryption=serialization.BestAvailableEncryption(b"x")),
            "passphrase",
        ),
    ],
    ids=["text", "ecdsa", "encrypted"],
)
def test_other_files_are_refused_by_cause(pem, cause):
    with pytest.raises(LedgerError, match=cause):
        SigningKey.from_pem(pem)
