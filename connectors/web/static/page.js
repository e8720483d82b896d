// What the reader has chosen, and where the data comes from: the page itself, or the monitor.

const SIGNALS_AT_FIRST = 4;
const POLL_MS = 1000;
const PATIENCE_MS = 5000;

class Page {
  key = null;
  chosen = null;

  constructor(data) {
    this.data = data;
    this.live = Boolean(data.now);
    this.allSignals = !this.live && !data.incidents.length; // Without blame, none comes first.
    this.order = this.live ? null : "Peak";
    // Scores come rounded down to three decimals.
    this.threshold = Math.floor(-1000 * Math.log10(data.alert_rate) + 1e-6) / 1000;
    const where = ({ x, times }, point) => sentence(timeText(times[point]), !this.live && `record ${count(x[point])}`);
    this.timeline = new Stack(byId("timeline-charts"), {
      threshold: this.threshold,
      heights: (signals) => (signals > 2 ? [120, 58] : [150, 240 / (signals + 0.5)]),
      where,
      onZoom: () => this.showControls(),
      onPick: (incident) => this.choose(incident),
    });
    this.closeUp = new Stack(el("div"), { threshold: this.threshold, heights: () => [58, 58], where });
  }

  show(data) {
    this.data = data;
    showHeading(data);
    fill(byId("tiles"), this.live ? liveTiles(data) : reportTiles(data));
    if (data.budgets) showBudgets(data);
    showKeys(data, this.threshold, (key) => this.chooseKey(key === this.key ? null : key));
    this.showIncidents();
  }

  get incidents() {
    return this.data.incidents.filter(({ key }) => this.key == null || key === this.key);
  }

  chooseKey(key) {
    this.key = key;
    this.timeline.range = null;
    this.showIncidents();
  }

  showIncidents() {
    const sortBy = (order) => {
      this.order = order;
      this.showIncidents();
    };
    markChoice(byId("key-list"), this.key);
    showIncidents(this.data, this.incidents, this.order, sortBy, (incident) => this.choose(incident));
    // Until the reader has chosen one, the top of the table is shown.
    const top = choices(byId("incident-list"))[0]?.dataset.name;
    const [chosen, first] = [this.chosen, top].map((id) => this.incidents.find((incident) => incident.id === id));
    this.showDetail(chosen ?? first);
    this.showTimeline();
    this.timeline.choose((chosen ?? first)?.id);
  }

  choose(incident) {
    this.chosen = incident.id;
    this.showDetail(incident);
    this.timeline.choose(incident.id);
  }

  showDetail(incident) {
    markChoice(byId("incident-list"), incident?.id);
    byId("detail").hidden = !incident;
    const described = JSON.stringify(incident);
    if (!incident || described === this.described) return; // Redrawing would undo a text selection.
    this.described = described;
    showDetail(incident, incident.close_up && this.closeUp.element);
    if (incident.close_up) {
      this.closeUp.range = null;
      this.closeUp.show(incident.close_up, incident.close_up.signals, [incident]);
    }
  }

  showTimeline() {
    const { data } = this;
    const own = this.live ? null : data.keys.find(({ key }) => key === this.key)?.timeline;
    const key = this.live ? data.key : own && this.key;
    const timeline = own ?? data.timeline;
    const signals = timeline.signals.slice(0, this.allSignals ? undefined : SIGNALS_AT_FIRST);
    fill(byId("timeline-title"), key != null ? `Timeline of ${key}` : data.key_field ? "Timeline of all keys" : "Timeline");
    this.timeline.show(timeline, signals, this.incidents);
    const swatch = (kind, name) => el(`span.swatch.${kind}`, name);
    fill(
      byId("timeline-note"),
      swatch("incident", "incident"), " ",
      swatch("threshold", "novel above"), " ",
      swatch("warm-up", "warm-up"), " ",
      data.truth && swatch("labelled", "labelled event"), " ",
      this.live ? `Each point is ${data.key_field ? "each key's" : "the"} most novel record of a second. Times are UTC.` : [
        !axisDates(timeline) && "The axis counts records.",
        timeline.step > 1 && `Each point spans the extremes of ${count(timeline.step)} records.`,
        data.signal_count > timeline.signals.length && `Of ${count(data.signal_count)} signals, those most blamed are drawn.`,
        this.key != null && !own && "Only the most novel keys have a timeline of their own.",
        this.incidents.length > MOST_SHADED && `The ${MOST_SHADED} highest incidents in view are shaded.`,
        "Drag to zoom.",
      ].filter(Boolean).join(" "),
    );
  }

  showControls() {
    const signals = this.timeline.timeline.signals.length;
    const offered = [
      this.timeline.range && ["Reset zoom", () => this.timeline.zoom(null)],
      this.key != null && ["All keys", () => this.chooseKey(null)],
      signals > SIGNALS_AT_FIRST && [this.allSignals ? "Fewer signals" : `Show ${signals} signals`, () => {
        this.allSignals = !this.allSignals;
        this.showTimeline();
      }],
    ].filter(Boolean);
    const controls = byId("timeline-controls");
    if (controls.textContent !== offered.map(([label]) => label).join("")) {
      fill(controls, offered.map(([label, act]) => button(label, act)));
    }
  }
}

async function follow() {
  let page = null;
  let pressed = false;
  // Rows that are replaced between a press and its release would lose the click.
  for (const type of ["pointerdown", "pointerup", "pointercancel", "contextmenu"]) {
    addEventListener(type, () => (pressed = type === "pointerdown"));
  }
  for (; ; await new Promise((resume) => setTimeout(resume, POLL_MS))) {
    if (document.hidden && page) continue;
    const key = page?.key;
    const query = key == null ? "" : `?key=${encodeURIComponent(key)}`;
    const data = await fetch(`live.json${query}`, { signal: AbortSignal.timeout(PATIENCE_MS) })
      .then((response) => response.json())
      .catch(() => null);
    document.body.classList.toggle("stale", !data);
    const since = page ? ` since ${stamp(page.data.now)} UTC` : "";
    fill(byId("status"), data ? el("span.good", "● live") : el("span.novel", `● no answer${since}`));
    if (!data || pressed) continue;
    page ??= new Page(data);
    page.show({ ...data, key });
  }
}

const report = JSON.parse(byId("data").textContent);
if (report) new Page(report).show(report);
else follow();
