"""Looks at a stream's first records, to say what their fields are for and catch a wrong name."""

import difflib
import logging
import re
from collections.abc import Collection
from contextlib import suppress
from datetime import timedelta
from itertools import islice

from streamnovelty.errors import InputError, SettingsError
from streamnovelty.monitor.ports import Record
from streamnovelty.monitor.watch import Outcome, Plan
from streamnovelty.schema.names import find
from streamnovelty.schema.roles import PATIENCE, Roles
from streamnovelty.schema.types import Schema

log = logging.getLogger(__name__)

GRACE = 100
"""Records in which a named field may first appear, where there is no header to list the fields."""
_LISTED, _REMEMBERED = 20, 1000


class Survey:
    """Unless it `may_stop` the stream, what its records lack is only a warning."""

    def __init__(self, plan: Plan, may_stop: bool) -> None:
        self._plan, self._may_stop = plan, may_stop
        self._missing = plan.columns.names.given()
        if plan.columns.learnt:
            # The model's own fields show up a wrong name, and its reference set may have had more.
            needed = ("key", "label", "time") if plan.uses_times else ("key", "label")
            self._missing = [(role, name) for role, name in self._missing if role in needed]
        self._fields: dict[str, None] = {}
        self._seen = 0
        self._described = False
        self._roles: str | None = None
        """What is still to be said of the fields that are no features."""
        self._said: dict[str, tuple[int, str | None]] = {}
        """By field, the records of the key that last spoke for it, and why it is not watched."""

    def see(self, records: list[Record], source: object, trusted: bool) -> None:
        """Raise if a name matches nothing, unless an earlier run has made the names `trusted`.

        A source may list its header as `columns`, and say what it is as `description`.
        """
        header = None if self._described else getattr(source, "columns", None)
        if trusted:
            self._missing = []
        if self._missing and header:
            self._match(dict.fromkeys(header))
            for _, name in self._missing:
                raise SettingsError(self._complaint(name))
        if records and not self._described:
            self._described = True
            if description := getattr(source, "description", None):
                log.info("reading %s", description)
            features = self._describe(records[:PATIENCE])
            if self._plan.columns.learnt and not trusted:
                self._compare_with_model(features, complete=bool(header))
        for record in records:
            if not self._missing:
                break
            self._match(self._plan.columns.locate(record)[0])
            if self._seen == GRACE:
                self._doubt(fatal=("key", "time") if self._may_stop else ())

    def review(self, outcome: Outcome) -> None:
        """Look at what came of a batch, before it is written."""
        # Refusing ambiguous dates one by one would lose a third of a sound file.
        if outcome.ambiguity and self._may_stop:
            raise SettingsError(str(outcome.ambiguity))
        if outcome.coverage or self._roles:
            self._tell(self._news(outcome))

    def conclude(self) -> None:
        """At the end of the input, raise if a name was needed or looks misspelt."""
        for role, name in self._missing if self._seen else ():
            if role not in ("ignore", "text") or self._likely_meant(name):
                raise SettingsError(self._complaint(name))
        if 0 < self._seen < GRACE:
            self._doubt(fatal=())

    def _news(self, outcome: Outcome) -> dict[str, str | None]:
        """Where keys differ about a field, the one with the most records knows best."""
        before: dict[str, str | None] = {}
        for scored, coverage in outcome.coverage:
            for name, reason in coverage.items():
                most, said = self._said.get(name, (0, "unsaid"))
                if scored > most and (most or len(self._said) < _REMEMBERED):
                    before.setdefault(name, said)
                    self._said[name] = scored, reason
        return {name: now for name, said in before.items() if (now := self._said[name][1]) != said}

    def _tell(self, news: dict[str, str | None]) -> None:
        watched = [name for name, reason in news.items() if reason is None]
        others = [f"{name[:60]} ({reason})" for name, reason in news.items() if reason]
        parts = [self._roles] if self._roles else []
        if watched:
            title = "features" if self._roles else "further features"
            parts.append(f"{title}: {_listing(watched)}")
        if others:
            parts.append(f"not watched: {_listing(others, 120)}")
        self._roles = None
        if parts:
            log.info("%s", "; ".join(parts))

    def _match(self, record: Record) -> None:
        self._seen += 1
        self._missing = [(role, name) for role, name in self._missing if not find(name, record)]
        if len(self._fields) < _REMEMBERED:
            self._fields.update(dict.fromkeys(map(str, islice(record, _REMEMBERED))))

    def _doubt(self, fatal: tuple[str, ...]) -> None:
        for role, name in self._missing:
            if role in fatal:
                raise SettingsError(self._complaint(name))
            # Only a few records may carry a label, or a field that is to be ignored.
            log.warning("so far, %s", self._complaint(name))

    def _likely_meant(self, name: str) -> str | None:
        """A field that is spelt nearly so. `fan2` is a sibling of `fan1`, not a slip."""
        stem = re.sub(r"\d+", "0", name.casefold())
        others = {
            f.casefold(): f for f in self._fields if re.sub(r"\d+", "0", f.casefold()) != stem
        }
        close = difflib.get_close_matches(name.casefold(), others, 1, 0.75)
        return others[close[0]] if close else None

    def _complaint(self, name: str) -> str:
        hint = f" (did you mean {meant!r}?)" if (meant := self._likely_meant(name)) else ""
        return f"{name!r} matches no column{hint}; the input has {_listing(self._fields)}"

    def _describe(self, records: list[Record]) -> dict[str, None]:
        """Note what each field is for, and return the features that have held a value."""
        roles = Roles(self._plan.columns, self._plan.time_format)
        features: dict[str, None] = {}
        unread, timed = None, False
        for record in records:
            with suppress(InputError):
                found, _, time, seconds = roles.split(record, strict=False)
                unread = time if seconds is None else None
                timed |= seconds is not None
                features |= {str(name): None for name, _ in Schema().read(found).values}
        for stamp in roles.stamps:
            features.pop(stamp, None)
        names, times = self._plan.columns.names, roles.time_fields
        chosen: dict[str, Collection[str]] = {
            "key": [names.key] if names.key else [],
            "time": [" + ".join(map(str, times)) or "none found"],
            "label": [names.label] if names.label else [],
            "ignored": [*names.ignore, *(stamp for stamp in roles.stamps if stamp not in times)],
        }
        self._roles = "; ".join(f"{role}: {_listing(of)}" for role, of in chosen.items() if of)
        if unread is not None and not self._plan.uses_times:  # Else it is refused.
            try:
                roles.clock(unread)
            except InputError as error:
                log.warning("%s is not read as a time: %s", _listing(times), error)
        model = self._plan.template
        spans = {"--false-alarm-every": model.false_alarm_every, "--adapt-after": model.adapt_after}
        for flag, span in spans.items():
            if isinstance(span, timedelta) and not timed:
                log.warning("%s is a duration; until times can be read, its default applies", flag)
        return features

    def _compare_with_model(self, features: Collection[str], complete: bool) -> None:
        """A field that the model has never met makes every record novel."""
        learnt = dict.fromkeys(map(str, self._plan.columns.learnt))
        if complete and learnt.keys().isdisjoint(features):
            raise SettingsError(
                f"the model was made from {_listing(learnt)}, and the input has none of them"
            )
        if unknown := [name for name in features if name not in learnt]:
            log.warning(
                "the model has never seen %s, so records that hold them will be novel; "
                "--ignore leaves them out",
                _listing(unknown),
            )
        if complete and (absent := [name for name in learnt if name not in features]):
            log.warning("the model knows %s, which the input lacks", _listing(absent))


def _listing(fields: Collection[str], width: int = 60) -> str:
    shown = ", ".join(str(field)[:width] for field in islice(fields, _LISTED))
    return shown + (" and more" if len(fields) > _LISTED else "")
