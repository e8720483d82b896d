// The score above its signals: charts that share one axis, one cursor and one zoom.

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
// Scores are mostly below 3 and now and then in the hundreds, so their axis is logarithmic.
const squeeze = (score) => (score == null ? null : Math.log1p(score));
const SCORE_TICKS = [1, 3, 10, 30, 100, 300, 1000];
const AXIS_WIDTH = 60;
const AXIS_HEIGHT = 36;
const LABEL_HEIGHT = 13;
// More than this, and the shading would cover everything. Zooming in shows the others.
const MOST_SHADED = 100;
const FONT = "11px system-ui, sans-serif";

/** Runs of consecutive numbers, each as [first, last]. */
function runs(numbers) {
  const found = [];
  for (const number of numbers) {
    if (found.at(-1)?.[1] === number - 1) found.at(-1)[1] = number;
    else found.push([number, number]);
  }
  return found;
}

class Stack {
  static made = 0;

  /**
   * `heights` gives those of the score and of a signal, by the number of signals. `where` names a
   * point. `onZoom` hears of every change of range, and `onPick` of a click on an incident.
   */
  constructor(element, { threshold, heights, where, onZoom, onPick }) {
    Object.assign(this, { element, threshold, heights, where, onZoom, onPick });
    this.group = `stack ${Stack.made++}`;
    this.charts = [];
    this.range = null;
    element.classList.add("stack");
    new ResizeObserver(() => this.resize()).observe(element);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.repaint());
  }

  show(timeline, signals, incidents) {
    const { x, scores } = (this.timeline = timeline);
    this.signals = signals;
    this.spans = incidents
      .filter((incident) => incident.x[1] >= x[0])
      .sort((a, b) => b.peak - a.peak)
      .map((incident) => ({ incident, points: incident.x.map((at) => Math.max(placeOf(x, at), 0)) }));
    this.warmUp = runs(scores.flatMap((score, point) => (score == null ? [point] : [])));
    const names = JSON.stringify(signals.map((signal) => signal.name));
    if (names !== this.names) {
      this.names = names;
      for (const plot of this.charts) plot.destroy();
      fill(this.element);
      this.charts = [null, ...signals].map((signal, row) => this.chart(signal?.name, row));
    }
    const points = x.map((_, point) => point);
    this.charts.forEach((plot, row) => {
      const signal = signals[row - 1];
      const series = signal ? [signal.high ?? signal.low, signal.low] : [scores.map(squeeze)];
      plot.setData([points, ...series], false);
    });
    this.zoom(this.range);
  }

  /** Shows the points from `range[0]` to `range[1]`, or all for null. */
  zoom(range) {
    this.range = range;
    const [min, max] = range ?? [0, Math.max(this.timeline.x.length - 1, 1)];
    for (const plot of this.charts) plot.setScale("x", { min, max });
    this.onZoom?.();
  }

  /** Marks an incident, and moves a zoomed range to it. */
  choose(id) {
    this.chosen = id;
    const points = this.spans.find(({ incident }) => incident.id === id)?.points;
    if (points && this.range && (points[1] < this.range[0] || points[0] > this.range[1])) {
      const width = this.range[1] - this.range[0];
      const min = Math.max(0, Math.min(points[0] - width / 2, this.timeline.x.length - 1 - width));
      this.zoom([min, min + width]);
    }
    this.repaint();
  }

  repaint() {
    for (const plot of this.charts) plot.redraw(false);
  }

  resize() {
    const width = this.element.clientWidth;
    for (const plot of this.charts) if (width) plot.setSize({ width, height: plot.height });
  }

  chart(name, row) {
    const last = row === this.signals.length;
    const readout = el("span.note");
    const holder = el("div", el("div.caption", el("b", name ?? "Novelty score"), readout));
    this.element.append(holder);
    const ink = () => colour(row ? "signal" : "score");
    const line = { stroke: ink, width: 1.2, spanGaps: true, points: { size: 4, space: 12, fill: ink } };
    const axis = { stroke: () => colour("faint"), font: FONT, ticks: { show: false }, gap: 3 };
    const grid = { stroke: () => colour("line"), width: 1 };
    let marks = [];
    const splits = (plot, _, min, max) => {
      marks = ticks(this.timeline, min, max, this.element.clientWidth - AXIS_WIDTH);
      return marks.map(([position]) => position);
    };
    const options = {
      width: this.element.clientWidth,
      height: this.heights(this.signals.length)[Math.min(row, 1)] + (last ? AXIS_HEIGHT : 0),
      padding: [6, 18, last ? 0 : 6, 0],
      legend: { show: false },
      cursor: {
        y: false,
        sync: { key: this.group },
        drag: { setScale: false, dist: 4 },
        bind: { dblclick: () => () => this.zoom(null) },
      },
      scales: { x: { time: false }, y: { range: row ? signalRange : (_, min, max) => this.scoreRange(max) } },
      axes: [
        { ...axis, grid, size: last ? AXIS_HEIGHT : 0, splits, values: () => marks.map(([, text]) => last ? text : "") },
        { ...axis, grid, size: AXIS_WIDTH, ...(row ? SIGNAL_AXIS : SCORE_AXIS) },
      ],
      series: row ? [{}, line, line] : [{}, line],
      bands: row ? [{ series: [1, 2], fill: () => `${colour("signal")}66` }] : [],
      hooks: {
        drawAxes: [(plot) => this.shade(plot)],
        draw: row ? [] : [(plot) => this.markNovel(plot)],
        setCursor: [(plot) => fill(readout, this.read(row, plot.cursor.idx))],
        setSelect: [(plot) => this.dragged(plot)],
      },
    };
    const plot = new uPlot(options, row ? [[], [], []] : [[], []], holder);
    plot.over.onclick = (event) => this.pick(plot, event.offsetX);
    return plot;
  }

  scoreRange(max) {
    return [0, 1.08 * Math.max(max ?? 0, squeeze(this.threshold + 1))];
  }

  read(row, point) {
    if (point == null || point >= this.timeline.x.length) return null;
    if (!row) {
      const score = this.timeline.scores[point];
      return sentence(this.where(this.timeline, point), score?.toFixed(2) ?? "warm-up");
    }
    const { low, high = low } = this.signals[row - 1];
    return low[point] === high[point] ? low[point] : `${low[point]} to ${high[point]}`;
  }

  dragged(plot) {
    const { left, width } = plot.select;
    if (!width) return;
    const [min, max] = [left, left + width].map((pixel) => plot.posToVal(pixel, "x"));
    plot.setSelect({ width: 0, height: 0 }, false);
    // Every chart hears of one drag, and the range changes only after the last of them.
    queueMicrotask(() => this.zoom([Math.floor(min), Math.ceil(max)]));
  }

  pick(plot, pixel) {
    const away = ({ points }) => {
      const [left, right] = points.map((point) => plot.valToPos(point, "x"));
      return Math.max(left - pixel, pixel - right, 0);
    };
    const [nearest] = this.spans.filter((span) => away(span) < 8).sort((a, b) => away(a) - away(b));
    if (nearest) this.onPick?.(nearest.incident);
  }

  shade(plot) {
    const { top, height } = plot.bbox;
    const { min, max } = plot.scales.x;
    const spans = (wanted) => this.spans.filter(wanted).slice(0, MOST_SHADED).map(({ points }) => points);
    paintRuns(plot, this.warmUp, `${colour("faint")}22`, top, height);
    paintRuns(plot, spans(({ points }) => points[1] >= min && points[0] <= max), `${colour("novel")}26`, top, height);
    paintRuns(plot, spans(({ incident }) => incident.id === this.chosen), `${colour("novel")}40`, top, height);
  }

  markNovel(plot) {
    const { ctx, bbox, scales } = plot;
    const pixel = uPlot.pxRatio;
    const level = (score) => plot.valToPos(squeeze(score), "y", true);
    paintRuns(plot, runs(this.timeline.labelled), colour("truth"), bbox.top - 5 * pixel, 4 * pixel);
    ctx.save();
    ctx.fillStyle = colour("novel");
    for (let x = 0; x < bbox.width; x += 6 * pixel) {
      ctx.fillRect(bbox.left + x, Math.round(level(this.threshold)), 3 * pixel, pixel);
    }
    this.timeline.scores.forEach((score, point) => {
      if (score == null || score < this.threshold || point < scales.x.min || point > scales.x.max) return;
      ctx.beginPath();
      ctx.arc(plot.valToPos(point, "x", true), level(score), 2.2 * pixel, 0, 2 * Math.PI);
      ctx.fill();
    });
    ctx.restore();
  }
}

/** Fills runs of points as one shape, so that overlaps are no darker, each at least 4 px wide. */
function paintRuns(plot, found, fillStyle, top, height) {
  const { ctx, bbox } = plot;
  ctx.save();
  ctx.beginPath();
  for (const [first, last] of found) {
    const [from, to] = [first - 0.5, last + 0.5].map((point) => plot.valToPos(point, "x", true));
    const extra = Math.max(4 * uPlot.pxRatio - (to - from), 0) / 2;
    const [left, right] = [Math.max(from - extra, bbox.left), Math.min(to + extra, bbox.left + bbox.width)];
    if (left < right) ctx.rect(left, top, right - left, height);
  }
  ctx.fillStyle = fillStyle;
  ctx.fill();
  ctx.restore();
}

function signalRange(plot, min, max) {
  if (min == null) return [0, 1];
  const margin = Math.max(0.08 * (max - min), 1e-13 * Math.abs(max)) || 1;
  return min === max && max ? [min - Math.abs(max) / 10, max + Math.abs(max) / 10] : [min - margin, max + margin];
}

const SIGNAL_AXIS = {
  splits(plot, _, min, max) {
    const power = 10 ** Math.floor(Math.log10((max - min) / 3));
    const inside = (step) => [0, 1, 2, 3].map((n) => (Math.ceil(min / step) + n) * step + 0).filter((v) => v <= max);
    return [1, 2, 2.5, 5, 10].map((factor) => inside(factor * power)).find((found) => found.length < 4) ?? [];
  },
  values: (plot, splits) => valueLabels(splits),
};

const SCORE_AXIS = {
  splits(plot, _, min, max) {
    const apart = (LABEL_HEIGHT * max) / (plot.bbox.height / uPlot.pxRatio || plot.height);
    const add = (kept, level) => (level <= max && level - kept.at(-1) >= apart ? [...kept, level] : kept);
    return SCORE_TICKS.map(squeeze).reduce(add, [0]);
  },
  values: (plot, splits) => splits.map((level) => Math.round(Math.expm1(level))),
};
