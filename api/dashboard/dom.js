// Building the page, and wording figures. A string always becomes a text node, never markup.

export const byId = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function show(id, ...children) {
  byId(id).replaceChildren();
  fill(byId(id), {}, children);
}

export const empty = (text) => html("p", { class: "empty" }, text);
export const button = (text, click) => html("button", { type: "button", click }, text);

// The server's sentences put commands between backticks.
export const prose = (text) =>
  text.split(/`(belfry[^`]*)`/).map((part, i) => (i % 2 ? html("code", {}, part) : part));

const TONES = {
  good: ["sent", "accepted", "completed", "active"],
  warn: ["retry", "unknown", "expired", "paused", "no executor"],
  bad: ["failed", "dead", "dead_token", "bad_payload", "refused"],
};

const toneOf = (state) => Object.keys(TONES).find((name) => TONES[name].includes(state)) ?? "muted";

export const pill = (state, tone = toneOf(state)) =>
  html("span", { class: `pill ${tone}` }, String(state).replace("_", " "));

// `columns` maps each heading to its cells' class; each row is a list of cells.
export function table(columns, rows) {
  const headings = Object.keys(columns);
  const marks = headings.map((heading) => ({ class: columns[heading], "data-heading": heading }));
  const line = (tag, cells) => html("tr", {}, cells.map((cell, i) => html(tag, marks[i], cell)));
  const head = html("thead", {}, line("th", headings));
  const body = html("tbody", {}, rows.map((cells) => line("td", cells)));
  return html("div", { class: "scroller" }, html("table", {}, head, body));
}

export const number = (value) => value.toLocaleString("en");
export const short = (value) => value.toLocaleString("en", { notation: "compact" });
export const sum = (values) => values.reduce((total, value) => total + value, 0);
export const counted = (count, one, many = `${one}s`) =>
  `${number(count)} ${count === 1 ? one : many}`;

const UNITS = [["d", 864e5], ["h", 36e5], ["min", 6e4], ["s", 1e3]];

export function duration(ms) {
  const [unit, length] = UNITS.find(([, length]) => ms >= length) ?? ["ms", 1];
  return `${Number((ms / length).toFixed(ms < 10 * length ? 1 : 0))} ${unit}`;
}

// Lateness is counted in buckets, of which the last has no end.
const LAST_BUCKET_MS = 36e5;
export const bound = (ms) => `${ms > LAST_BUCKET_MS ? ">" : "≤"} ${duration(ms)}`;

const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const DAY = { month: "short", day: "numeric" };
const format = (options) => (time) => new Date(time).toLocaleString("en", options);
export const clock = format(CLOCK);
export const day = format(DAY);
export const moment = format({ ...DAY, ...CLOCK, second: "2-digit" });

// Resolves to whether the user chose `yes`. Without `yes` it only informs.
export function ask(title, body, yes) {
  const dialog = byId("question");
  show("question-title", title);
  show("question-body", body);
  show("question-yes", yes);
  show("question-no", yes ? "Cancel" : "Close");
  byId("question-yes").hidden = !yes;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}
