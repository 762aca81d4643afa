import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ledger.encoding import b64, instants, strict_json
from ledger.errors import Rejection


@pytest.mark.parametrize(
    ("raw", "code", "cause"),
    [
        (b'{"a":1,"a":2}', "MALFORMED", "duplicate key 'a'"),
        (b'[{"x": {"a": 1, "\\u0061": 1}}]', "MALFORMED", "duplicate key 'a'"),
        (b'"\\ud800"', "MALFORMED", "surrogate"),
        (b"[NaN]", "MALFORMED", "not valid JSON"),
        (b"[1e999]", "MALFORMED", "not valid JSON"),
        (b'"\xff"', "MALFORMED", "UTF-8"),
        (b"", "MALFORMED", "not valid JSON"),
        (b"[" * 33 + b"]" * 33, "TOO_LARGE", "32 levels"),
        (b"[" * 100_000, "TOO_LARGE", "32 levels"),
    ],
    ids=range(9),
)
def test_refusals_name_the_cause(raw, code, cause):
    with pytest.raises(Rejection, match=f"^{code}: payload: .*{cause}"):
        strict_json.parse(raw, "payload")


@given(st.lists(st.tuples(st.booleans(), st.text('[]{}"\\a', max_size=5)), min_size=28, max_size=36))
def test_nesting_is_measured_exactly_whatever_the_strings_hold(levels):
    document = 0
    for is_list, text in levels:
        document = [text, document] if is_list else {text: document}
    assert strict_json.nests_too_deep(json.dumps(document).encode()) == (len(levels) > 32)


@pytest.mark.parametrize("text", ["+/8=", "-_8=", "+/8", "-_8"])
def test_both_base64_alphabets_are_read(text):
    assert b64.decode_any(text) == b"\xfb\xff"


@pytest.mark.parametrize("text", ["-_8=", "+/8", "+/9=", "+/8=\n", "é"])
def test_strict_base64_has_one_spelling(text):
    with pytest.raises(ValueError):  # noqa: PT011
        b64.decode(text)


def test_instants_compare_across_spellings():
    spellings = ["2026-03-05T08:38Z", "2026-03-05t09:38:00.000+01:00", "2026-03-05T08:38:00.0000001z"]
    assert {instants.spell(instants.parse(text)) for text in spellings} == {"2026-03-05T08:38:00.000Z"}
