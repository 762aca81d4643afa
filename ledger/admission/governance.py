"""Rules for the events that say who may speak, and under which policy."""

from ledger.admission.case import Case, Gain
from ledger.errors import Code, Rejection


def register_key(case: Case) -> Gain | None:
    data, key = case.data, case.trail.key(case.data["key"])
    roles, sources = frozenset(data["roles"]), frozenset(data.get("sources", ()))
    if "owner" not in case.signer.roles:
        if "owner" in roles | key.roles:
            raise Rejection(Code.FORBIDDEN, "data.roles: only the owner may register an owner")
        if ("admin" in roles) != key.is_admin:
            raise Rejection(Code.FORBIDDEN, "data.roles: only the owner may make or unmake an admin")
    if key.revoked is not None:
        raise Rejection(
            Code.CONFLICT, f"data.key: revoked at index {key.revoked}; a revoked key never returns"
        )
    if key.operator not in (None, data["operator"]):
        raise Rejection(
            Code.CONFLICT, f"data.operator: this key belongs to {key.operator}, which never changes"
        )
    if "owner" in key.roles - roles:
        raise Rejection(
            Code.CONFLICT, "data.roles: the owner steps down only by registering another key as owner"
        )
    return None if (key.name, key.roles, key.sources) == (data["name"], roles, sources) else Gain()


def revoke_key(case: Case) -> Gain | None:
    key, distrust_from = case.trail.key(case.data["key"]), case.data.get("distrustFrom")
    is_own = key.id == case.signer.id
    if not case.signer.is_admin and not is_own:
        raise Rejection(Code.FORBIDDEN, "data.key: only an admin may revoke another key")
    if not case.signer.is_admin and distrust_from is not None:
        raise Rejection(Code.FORBIDDEN, "data.distrustFrom: only an admin may distrust a key")
    if "owner" in key.roles:
        raise Rejection(Code.FORBIDDEN, "data.key: the owner cannot be revoked; register another owner first")
    if key.is_admin and not is_own and "owner" not in case.signer.roles:
        raise Rejection(Code.FORBIDDEN, "data.key: only the owner may revoke an admin")
    if key.registered is None and not case.trail.has_signed(key.id):
        raise Rejection(
            Code.UNKNOWN_REFERENCE, f"data.key: {key.id} is not registered and has signed nothing"
        )
    if distrust_from is not None and distrust_from > case.trail.size:
        raise Rejection(
            Code.UNKNOWN_REFERENCE,
            f"data.distrustFrom: {distrust_from} is past the log's {case.trail.size} entries",
        )
    return None if key.revoked is not None and key.distrust_from == distrust_from else Gain()


def change_policy(case: Case) -> Gain | None:
    return None if case.data["policy"] == case.trail.policy else Gain()


def describe_source(case: Case) -> Gain | None:
    slug = case.data["slug"]
    if not case.signer.is_admin and not case.signer.produces(slug):
        raise Rejection(Code.FORBIDDEN, f"data.slug: this key is not a producer of the source {slug}")
    described = case.trail.description_of(slug)
    return None if described and described.data == case.data else Gain()
