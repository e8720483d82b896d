// The heading, the figures below it, the keys and the other false-alarm budgets.

const spacingText = ({ records, seconds }) => [seconds && duration(seconds), records && counted(records, "record")].filter(Boolean).join(" or ");

function showHeading(data) {
  document.title = `${visible(data.title)} · streamnovelty`;
  fill(byId("title"), data.title);
  fill(byId("settings"), sentence(
    !data.now && axisDates(data.timeline) && timeSpan(data.timeline.times.find(isDate), data.last_time),
    data.key_field && `a model for each ${data.key_field}`,
    `window ${data.window}`,
    `alert rate ${rateText(data.alert_rate)}`,
    `a false alarm every ${spacingText(data.false_alarm_every)}`,
    data.timeseries && "time series",
    data.frozen && "frozen",
  ));
}

const tile = (name, figure, note, tone = "plain") =>
  el("div", el("dt", name), el(`dd.figure.${tone}`, figure), el("dd.note", note));

function novelTile({ records, warming, novel }) {
  const scored = records - warming;
  return tile("Novel records", count(novel), scored ? `${percent(novel / scored)} of those scored` : "none scored yet");
}

const refusedTile = ({ rejects }) => rejects > 0 && tile("Refused", count(rejects), "reasons are on stderr", "caution");

function reportTiles({ stats, truth, key_field, key_count }) {
  const incidents = stats.incidents_opened;
  const measure = (value) => value?.toFixed(3) ?? "n/a";
  const oneSided = truth?.roc_auc == null && "needs anomalies and normal records";
  return [
    tile("Records", count(stats.records), `${count(stats.warming)} in warm-up`),
    key_field && tile("Keys", count(key_count)),
    tile("Incidents", count(incidents), truth && counted(incidents - truth.matched, "false alarm"), incidents ? "novel" : "plain"),
    novelTile(stats),
    refusedTile(stats),
    ...(truth ? [
      tile("Events caught", count(truth.caught), `${count(truth.events - truth.caught)} missed, of ${count(truth.events)}`),
      tile("Median delay", ...delayTexts(truth)),
      tile("ROC-AUC", measure(truth.roc_auc), oneSided || `against ${truth.field}`),
      tile("Average precision", measure(truth.average_precision), oneSided || `${counted(truth.anomalies, "record")} labelled`),
    ] : []),
  ];
}

function delayTexts({ delay, delay_seconds, longest_delay }) {
  if (delay == null) return ["n/a", "no event caught"];
  return [counted(delay, "record"), sentence(delay_seconds > 0 && duration(delay_seconds), `longest ${count(longest_delay)}`)];
}

function liveTiles({ stats, throughput, warming_now, now, last_time, key_field }) {
  const silence = last_time == null ? "waiting for the first" : now - last_time > 5 && `last one ${duration(Math.round(now - last_time))} ago`;
  const warmUp = warming_now == null ? "Waiting" : warming_now === 1 ? "Learning" : warming_now ? percent(warming_now) : "Done";
  const warming = warming_now === 1 ? "no scores or alerts yet" : warming_now ? "of new records unscored" : `took ${counted(stats.warming, "record")}`;
  const models = sentence(
    stats.models_spilled && `${count(stats.models_spilled)} on disk`,
    stats.models_dropped && `${count(stats.models_dropped)} dropped`,
  );
  return [
    stats.problem && tile("Health", "Failing", stats.problem, "novel"),
    tile("Open incidents", count(stats.incidents_open), `${count(stats.incidents_opened)} since the start`, stats.incidents_open ? "novel" : "good"),
    tile("Records a second", count(throughput >= 100 ? Math.round(throughput) : throughput), silence || `${count(stats.records)} in all`, silence ? "caution" : "plain"),
    tile("Warm-up", warmUp, warming_now != null && warming, warming_now ? "caution" : "plain"),
    key_field && tile("Keys", count(stats.models_in_memory + stats.models_spilled), models || "all in memory"),
    novelTile(stats),
    stats.lag != null && tile("Lag", count(stats.lag), "records waiting"),
    refusedTile(stats),
    stats.alerts_pending + stats.alerts_abandoned > 0 &&
      tile("Alerts undelivered", count(stats.alerts_pending), `${count(stats.alerts_abandoned)} abandoned`, "caution"),
  ];
}

function spark(scores, threshold) {
  const draw = (tag, attributes) => {
    const shape = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
    return shape;
  };
  const bars = (novel) => scores.map((score, i) => {
    if (score == null || score >= threshold !== novel) return "";
    return `M${120 - 4 * (scores.length - i)} 16h3v-${1 + Math.min(15, (8 * score) / threshold)}h-3z`;
  });
  const picture = draw("svg", { class: "spark", width: 120, height: 16, "aria-hidden": true });
  picture.append(draw("path", { d: bars(false).join("") }), draw("path", { class: "novel", d: bars(true).join("") }));
  return picture;
}

function showKeys(data, threshold, chooseKey) {
  const live = Boolean(data.now);
  const all = live ? data.stats.models_in_memory + data.stats.models_spilled : data.key_count;
  byId("keys").hidden = !data.key_field;
  fill(byId("keys-title"), live ? "Most novel keys now" : "Most novel keys");
  fill(byId("keys-note"), sentence(data.keys.length < all && `${count(data.keys.length)} of ${count(all)}`, "choose one to draw it"));
  const heads = live ? [el("th", "Last 30 s of records")] : [el("th.number", "Records"), el("th.number", "Incidents")];
  const rows = data.keys.map(({ key, peak, recent, records, incidents, timeline }) => {
    const cells = [
      textCell(live || timeline ? "td.wide" : "td.wide.note", key),
      ...(live ? [el("td", spark(recent, threshold))] : [records, incidents].map((n) => el("td.number", count(n)))),
      peak == null ? el("td.number.note", "warm-up") : el(peak >= threshold ? "td.number.novel" : "td.number", peak.toFixed(1)),
    ];
    return choice(key, cells, () => chooseKey(key));
  });
  const list = table([textCell("th", data.key_field), ...heads, el("th.number", "Peak")], rows);
  refill(byId("key-list"), rows.length ? list : el("p.empty", "No records yet."));
}

function showBudgets({ budgets, truth, false_alarm_every }) {
  const heads = ["Incidents", ...(truth ? ["Caught", "False alarms"] : [])];
  const rows = budgets.map(({ every, incidents, caught, matched }) => {
    const labelled = truth ? [`${count(caught)} of ${count(truth.events)}`, count(incidents - matched)] : [];
    const figures = [count(incidents), ...labelled];
    const setting = spacingText(every ? { records: every } : false_alarm_every);
    const row = el("tr", el("td", setting), figures.map((figure) => el("td.number", figure)));
    row.setAttribute("aria-current", !every);
    return row;
  });
  byId("budgets").hidden = false;
  fill(
    byId("budgets"),
    el("div.head", el("h2", "At other false-alarm budgets")),
    el("div.scroll", table([el("th", "--false-alarm-every"), ...heads.map((head) => el("th.number", head))], rows)),
    el("p.note", "The first row is this run. The others are counted from its evidence. A shorter spacing can join neighbouring incidents into one."),
  );
}
