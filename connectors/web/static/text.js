// Elements and wording. Text enters the page only through `el`, as text nodes.

const byId = (id) => document.getElementById(id);

/** Spells out control characters, and those that reverse the direction of what follows. */
function visible(text) {
  const unseen = /[\p{Cc}\p{Cs}\u200b\u2028-\u202e\u2066-\u2069]/gu;
  return String(text).replace(unseen, (char) => {
    const code = char.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

/** `kind` is a tag with any classes, as in "td.number". Children that are null or false are left out. */
function el(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  return fill(element, ...children);
}

function fill(element, ...children) {
  const given = children.flat().filter((child) => child != null && child !== false);
  element.replaceChildren(...given.map((child) => (child instanceof Node ? child : visible(child))));
  return element;
}

const button = (label, onclick) => Object.assign(el("button", label), { onclick });

/** A cell whose text may be cut short, and shows whole on hovering. */
function textCell(kind, ...children) {
  const cell = el(`${kind}.text`, ...children);
  cell.title = cell.textContent;
  return cell;
}

const table = (heads, rows) => el("table", el("thead", el("tr", heads)), el("tbody", rows));

/** A row that the mouse, Enter and the arrow keys can choose. */
function choice(name, cells, choose) {
  const row = Object.assign(el("tr", cells), { tabIndex: 0, onclick: choose });
  row.dataset.name = name;
  row.onkeydown = (event) => {
    const next = { Enter: row, ArrowDown: row.nextSibling, ArrowUp: row.previousSibling }[event.key];
    if (!next) return;
    event.preventDefault();
    next.focus();
    next.click();
  };
  return row;
}

const choices = (list) => [...list.querySelectorAll("tr[tabindex]")];

function markChoice(list, name) {
  for (const row of choices(list)) row.setAttribute("aria-current", row.dataset.name === name);
}

/** Replaces a list's rows without moving the keyboard's focus. */
function refill(list, content) {
  const focused = list.contains(document.activeElement) && document.activeElement.dataset.name;
  fill(list, content);
  choices(list).find((row) => row.dataset.name === focused)?.focus({ preventScroll: true });
}

function bar(share) {
  const level = el("span");
  level.style.width = `${100 * share}%`;
  return el("span.bar", level);
}

const count = (number) => number.toLocaleString("en-US", { maximumFractionDigits: 1 });
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const percent = (share) => `${Number((100 * share).toPrecision(2))}%`;
const rateText = (rate) => rate.toLocaleString("en-US", { maximumSignificantDigits: 6 });
const sentence = (...parts) => parts.filter(Boolean).join(" · ");
const isDate = (time) => typeof time === "number";
const stamp = (seconds) => new Date(seconds * 1000).toISOString().replace("T", " ").slice(0, -5);
const timeText = (time) => (isDate(time) ? stamp(time) : time);

function duration(seconds) {
  const units = [[86400, "d"], [3600, "h"], [60, "min"]];
  const [size, unit] = units.find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${count(seconds / size)} ${unit}`;
}

function timeSpan(first, last) {
  const [from, to] = [timeText(first), timeText(last)];
  if (from == null || to == null || from === to) return from;
  return `${from} to ${isDate(last) && to.startsWith(from.slice(0, 11)) ? to.slice(11) : to}`;
}
