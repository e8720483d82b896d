"""A monitor that takes one record at a time and keeps every model."""


def monitor(records, new_detector, key, calm_records):
    """Return rows of (id, key, score, novel, alert), and alerts of (status, key, first, last)."""
    detectors, incidents, rows, alerts = {}, {}, [], []
    for number, record in enumerate(records):
        name = record[key]
        if name not in detectors:
            detectors[name] = new_detector()
        features = {field: value for field, value in record.items() if field != key}
        [found] = detectors[name].assess_learn_many([features])
        opens = found.novel and name not in incidents
        if opens:
            incidents[name] = {"first": number}
            alerts.append(("open", name, number, number))
        if found.novel:
            incidents[name].update(last=number, calm=0)
        elif name in incidents:
            incidents[name]["calm"] += 1
            if incidents[name]["calm"] == calm_records:
                over = incidents.pop(name)
                alerts.append(("closed", name, over["first"], over["last"]))
        rows.append((number, name, found.score if found.ready else None, found.novel, opens))
    return rows, alerts
