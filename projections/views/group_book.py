"""Keeps the `groups` table."""

import sqlite3
from collections.abc import Collection, Mapping

from ledger.disposable import among_digests, json_list
from projections.policy.groups import GroupKey, Task, comparison_key, group_id
from projections.views.rows import GroupRow, ManifestRow

_WRITE = f"INSERT OR REPLACE INTO groups VALUES ({', '.join('?' * len(GroupRow._fields))})"
_REMEMBERED = 20_000


class GroupBook:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._recent: dict[GroupKey, GroupRow] = {}
        [self._last] = connection.execute("SELECT ifnull(max(id), 0) FROM groups").fetchone()

    def admit(
        self, natives: Mapping[GroupKey, bool], position: int, known: Mapping[str, ManifestRow]
    ) -> Mapping[GroupKey, GroupRow]:
        """The group for each key, founded if need be. `natives` says which are getting a sourceNative run."""
        if len(self._recent) > _REMEMBERED:
            self._recent.clear()
        if unseen := {key.workload for key in natives if key not in self._recent}:
            self._recent.update((group.key, group) for group in self._of_workloads(unseen))
        changed = []
        for key, is_native in natives.items():
            group = self._recent.get(key)
            if group is None:
                self._last += 1
                hardware, native_since = known[key.environment].details(), position if is_native else None
                group = GroupRow(
                    self._last, group_id(key), position, *key, hardware, native_since, None, None, None
                )
                changed.append(_with_workload(group, known.get(key.workload)))
            elif is_native and group.native_since is None:
                changed.append(group._replace(native_since=position))
        self._write(changed)
        return self._recent

    def learn(self, workloads: Mapping[str, ManifestRow]) -> None:
        """Workload manifests have arrived, perhaps after the runs that name them."""
        self._write(
            [_with_workload(group, workloads[group.workload]) for group in self._of_workloads(workloads)]
        )

    def _of_workloads(self, workloads: Collection[str]) -> list[GroupRow]:
        query = f"SELECT * FROM groups WHERE {among_digests('workload')}"
        groups = map(GroupRow._make, self._connection.execute(query, (json_list(workloads),)))
        return [group for group in groups if group.workload in workloads]

    def _write(self, groups: list[GroupRow]) -> None:
        if groups:
            self._connection.executemany(_WRITE, groups)
            self._recent.update((group.key, group) for group in groups)


def _with_workload(group: GroupRow, workload: ManifestRow | None) -> GroupRow:
    if workload is None or workload.kind not in ("WorkloadCase", "WorkloadSuite"):
        return group
    task = Task(*workload.details())
    key = comparison_key(group.key, task)
    return group._replace(operation=task.operation, comparison_key=key, known_since=workload.position)
