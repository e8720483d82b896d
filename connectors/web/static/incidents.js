// The table of incidents, and what is shown of the chosen one.

const ORDERS = {
  Start: (a, b) => a.x[0] - b.x[0],
  Novel: (a, b) => b.novel - a.novel,
  Peak: (a, b) => b.peak - a.peak,
};
const ENDINGS = {
  calm: "back to normal",
  adapted: "it lasted, and is now taken as normal",
  "stream ended": "still open at the end",
};

const startText = ({ times, records }) => timeText(times[0]) ?? `record ${count(records[0])}`;

function reason({ fields: [first, ...others] }) {
  if (!first) return [];
  const more = others.filter((field) => field.share >= 0.1).map((field) => field.name);
  const also = more.length ? `; also ${more.join(", ")}` : "";
  return [el("b", first.name), ` ${first.value}`, el("span.note", `, expected ${first.expected}${also}`)];
}

function emptyText({ stats, now }) {
  if (stats.records === stats.warming) return now ? "None can open until warm-up ends." : "Warm-up never ended, so no record was scored.";
  return now ? "No incident so far." : "No incident: the evidence never added up to one.";
}

/** `order` is null for the live page's own: open ones first, then the newest. */
function showIncidents(data, incidents, order, sortBy, choose) {
  const head = (name, kind) => el(kind, order ? button(name === order ? `${name} ▾` : name, () => sortBy(name)) : name);
  const heads = [
    head("Start", "th"),
    data.now && el("th", "State"),
    data.key_field && textCell("th", data.key_field),
    head("Peak", "th.number"),
    head("Novel", "th.number"),
    data.truth && el("th", "Truth"),
    el("th", "Reason"),
  ];
  const compare = ORDERS[order] ?? ((a, b) => Boolean(a.ending) - Boolean(b.ending));
  const rows = [...incidents].sort(compare).map((incident) => choice(incident.id, [
    textCell("td", startText(incident)),
    data.now && (incident.ending ? el("td.note", incident.ending === "calm" ? "closed" : incident.ending) : el("td.novel", "● open")),
    data.key_field && textCell("td", incident.key),
    el("td.number", incident.peak.toFixed(1)),
    el("td.number", count(incident.novel)),
    data.truth && (incident.labelled ? el("td.good", "labelled") : el("td.note", "false alarm")),
    textCell("td.wide", reason(incident)),
  ], () => choose(incident)));
  const all = data.stats.incidents_opened;
  const kept = `the ${count(data.incidents.length)} ${data.now ? "latest" : "highest"} of ${count(all)}`;
  fill(byId("incidents-note"), sentence(data.incidents.length < all && kept, rows.length && "choose one to see why"));
  const empty = data.incidents.length ? "None listed for this key." : emptyText(data);
  refill(byId("incident-list"), rows.length ? table(heads, rows) : el("p.empty", empty));
}

function fieldTable({ fields }) {
  const heads = [el("th", "Field"), ...["Value", "Expected", "Share"].map((name) => el("th.number", name))];
  return table(heads, fields.map(({ name, value, expected, share }) => el("tr",
    textCell("td", el("b", name)),
    textCell("td.number.novel", value),
    textCell("td.number", expected),
    el("td.number", `${Math.round(100 * share)}%`, bar(share)),
  )));
}

function neighborTable({ neighbors, compared }) {
  const row = (name, read) => el("tr", textCell("td", name), neighbors.map((near) => textCell("td.number", read(near))));
  const ages = neighbors.map(({ age }) => el("th.number", count(age + 1)));
  const part = (from, to) => ({ time }) => (time == null ? "" : stamp(time).slice(from, to));
  const dated = neighbors.some(({ time }) => time != null);
  return table([el("th", "records earlier"), ...ages], [
    dated && row(el("span.note", "date"), part(0, 10)),
    dated && row(el("span.note", "time"), part(11)),
    neighbors.some(({ label }) => label != null) && row(el("span.note", "class"), ({ label }) => label),
    ...compared.map((name, i) => row(name, ({ values }) => values[i])),
  ]);
}

/** `closeUp` is the element of the incident's own charts. */
function showDetail(incident, closeUp) {
  const { key, partition, times, records, ending, novel, peak, fields, neighbors } = incident;
  const ids = records[0] === records[1] ? `record ${count(records[0])}` : `records ${records.map(count).join(" to ")}`;
  fill(
    byId("detail"),
    el("div.head", el("h2", key == null ? "Incident" : `Incident on ${key}`), el("p.note", ending ? ENDINGS[ending] : el("span.novel", "● open"))),
    el("p", sentence(timeSpan(...times), `peak score ${peak.toFixed(1)}`)),
    el("p.note", sentence(novel ? `${count(novel)} novel` : "no single record novel", ids, partition)),
    fields.length > 0 && [el("h3", "Responsible fields, at the peak"), el("div.scroll", fieldTable(incident))],
    closeUp,
    neighbors.length > 0 && [el("h3", "Nearest normal records, when it opened"), el("div.scroll", neighborTable(incident))],
  );
}
