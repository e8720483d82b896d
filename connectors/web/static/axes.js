// Where the ticks go. Points are evenly spaced, so repeated and backward times do no harm.

const DAY = 86400;
const TIME_STEPS = [
  ...[1, 2, 5, 10, 15, 30].flatMap((n) => [n, 60 * n]),
  ...[1, 2, 3, 6, 12].map((hours) => hours * 3600),
  ...[1, 2, 4, 7, 14, 28, 56, 91, 182, 365, 730, 1826, 3652].map((days) => days * DAY),
].sort((a, b) => a - b);
const TICK_WIDTH = 90;

/** The last place in a sorted list whose item is not above `value`, or -1. */
function placeOf(sorted, value) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] <= value) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least);
}

/**
 * The latest date so far at each point, or null if dates would mislead and the axis must show ids.
 * A few late or missing times, or a clock put back an hour in a long series, do not mislead.
 */
function axisDates({ times }) {
  let latest = times.find(isDate);
  const dates = times.map((time) => (latest = isDate(time) ? Math.max(latest, time) : latest));
  const span = latest - dates[0];
  const strays = times.filter((time, i) => !isDate(time) || dates[i] - time > span / 100);
  return span > 0 && strays.length <= times.length / 20 ? dates : null;
}

/** Returns [position, label] for round times or ids between two positions. */
function ticks(timeline, min, max, width) {
  const dated = axisDates(timeline);
  const values = dated ?? timeline.x;
  const [first, last] = [values[Math.max(Math.floor(min), 0)], values[Math.ceil(max)] ?? values.at(-1)];
  const least = ((last - first) * TICK_WIDTH) / Math.max(width, TICK_WIDTH);
  const step = (dated && TIME_STEPS.find((step) => step >= least)) || roundStep(least);
  const found = [];
  let day = null;
  for (let value = Math.ceil(first / step) * step; value <= last; value += step) {
    const point = placeOf(values, value);
    const position = point + ((value - values[point]) / (values[point + 1] - values[point]) || 0);
    const room = ((position - (found.at(-1)?.[0] ?? -Infinity)) / (max - min)) * width;
    const cutOff = ((max - position) / (max - min)) * width < TICK_WIDTH / 5;
    if (position < min || cutOff || room < 0.85 * TICK_WIDTH) continue;
    if (!dated) {
      found.push([position, count(value)]);
      continue;
    }
    const [date, time] = stamp(value).split(" ");
    const clock = step < 60 ? time : time.slice(0, 5);
    found.push([position, step >= DAY ? date : date === day ? clock : `${clock}\n${date}`]);
    day = date;
  }
  return found;
}

/** Short labels that still differ, however large or small the values. */
function valueLabels(values) {
  const size = Math.max(...values.map(Math.abs));
  const notation = size >= 1e15 || (size && size < 1e-3) ? "scientific" : size >= 1e5 ? "compact" : "standard";
  for (const maximumSignificantDigits of [4, 5, 6]) {
    const labels = values.map((value) => value.toLocaleString("en-US", { notation, maximumSignificantDigits }));
    if (new Set(labels).size === labels.length) return labels;
  }
  return values.map((value) => `…${String(Number(value.toPrecision(15))).slice(-5)}`);
}
