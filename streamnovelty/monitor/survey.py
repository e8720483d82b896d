"""Looks at a stream's first records, to say what their fields are for and catch a misspelt name."""

import logging
from contextlib import suppress
from itertools import islice

from streamnovelty.errors import InputError, SettingsError
from streamnovelty.monitor.columns import find
from streamnovelty.monitor.ports import Record
from streamnovelty.monitor.roles import PATIENCE, Roles
from streamnovelty.monitor.watch import Plan

log = logging.getLogger(__name__)

GRACE = 100
"""Records in which a named field may first appear, where there is no header to list the fields."""
_LISTED = 20


class Survey:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._missing = plan.columns.names.given()
        self._fields: dict[str, None] = {}
        self._seen = 0
        self._described = False

    def see(self, records: list[Record], source: object, trusted: bool) -> None:
        """Raise if a name matches nothing, unless an earlier run has made the names `trusted`.

        A source may list its header as `columns`, and say what it is as `description`.
        """
        if trusted:
            self._missing = []
        if self._missing and (header := getattr(source, "columns", None)):
            self._match(dict.fromkeys(header))
            self.conclude()
        for record in records:
            if not self._missing:
                break
            self._match(self._plan.columns.locate(record)[0])
            if self._seen == GRACE:
                self._end_grace()
        if records and not self._described:
            self._described = True
            if description := getattr(source, "description", None):
                log.info("reading %s", description)
            log.info("%s", self._describe(records[:PATIENCE]))

    def conclude(self) -> None:
        """Raise if a name has matched nothing."""
        if self._missing and self._seen:
            raise SettingsError(self._complaint(*self._missing[0]))

    def _match(self, record: Record) -> None:
        self._seen += 1
        self._missing = [(role, name) for role, name in self._missing if not find(name, record)]
        if len(self._fields) <= _LISTED:
            self._fields.update(dict.fromkeys(islice(record, _LISTED + 1)))

    def _end_grace(self) -> None:
        for role, name in self._missing:
            if role in ("key", "time"):
                raise SettingsError(self._complaint(role, name))
            # Only a few records may carry a label, or a field that is to be ignored.
            log.warning("so far, %s", self._complaint(role, name))

    def _complaint(self, role: str, name: str) -> str:
        return f"{role} {name!r} matches no column; the input has {_listing(list(self._fields))}"

    def _describe(self, records: list[Record]) -> str:
        roles = Roles(self._plan.columns, self._plan.time_format)
        fields: dict[str, None] = {}
        for record in records:
            with suppress(InputError):
                fields.update(dict.fromkeys(roles.split(record, strict=False).features))
        names, stamps = self._plan.columns.names, roles.stamps
        time = names.time or next(iter(stamps), None)
        chosen = {
            "key": [names.key] if names.key else [],
            "time": [time or "none found"],
            "label": [names.label] if names.label else [],
            "ignored": [*names.ignore, *(stamp for stamp in stamps if stamp != time)],
            "features": [field for field in fields if field not in stamps],
        }
        return "; ".join(f"{role}: {_listing(found)}" for role, found in chosen.items() if found)


def _listing(fields: list[str]) -> str:
    shown = ", ".join(str(field)[:60] for field in fields[:_LISTED])
    return shown + (" and more" if len(fields) > _LISTED else "")
