"""A monitor that takes one record at a time and keeps every model."""

from streamnovelty.novelty.parameters import PLAIN


def monitor(records, new_detector, key):
    """Return rows of (id, key, score, novel, alert, in an incident), and the alerts.

    An alert is (ending, key, first id, last id, novel records), with no ending when it opens.
    """
    detectors, incidents, rows, alerts = {}, {}, [], []

    def tell(ending, name, members):
        first = members[0][0]
        shown = [number for number, found in members if found.novel or found.evidence >= PLAIN.calm]
        novel = sum(found.novel for _, found in members)
        alerts.append((ending, name, first, max([first, *shown]), novel))

    for number, record in enumerate(records):
        name = record[key]
        if name not in detectors:
            detectors[name] = new_detector()
        features = {field: value for field, value in record.items() if field != key}
        [found] = detectors[name].assess_learn_many([features])
        if name in incidents and (found.adapted or not found.in_incident):
            tell("adapted" if found.adapted else "calm", name, incidents.pop(name))
        opens = found.in_incident and name not in incidents
        if found.in_incident:
            incidents.setdefault(name, []).append((number, found))
        if opens:
            tell(None, name, incidents[name])
        score = found.score if found.ready else None
        rows.append((number, name, score, found.novel, opens, found.in_incident))
    return rows, alerts
