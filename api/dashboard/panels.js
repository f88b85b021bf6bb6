// The tiles, lists and tables. Each turns the API's answers into nodes.
import {
  bound, button, clock, counted, duration, empty, html, moment, number, pill, prose, sum, table,
} from "./dom.js";

export const isAllPaused = ({ paused, jobs }) => paused.length === Object.keys(jobs).length;

function describePeaks({ peaks, peakCount, rate }) {
  const worst = peaks.reduce((a, b) => (b.lateMs > a.lateMs ? b : a));
  const fate = worst.expires ? "expire" : `leave ${duration(worst.lateMs)} late`;
  const others = peakCount > 1 ? ` It is the worst of ${peakCount} such peaks.` : "";
  return `${number(worst.pushes)} pushes are due from ${clock(worst.time)}. At ${number(rate)} a ` +
    `second, the last would ${fate}.${others}`;
}

export function warnings(stats, upcoming) {
  const texts = [...stats.warnings, ...(upcoming?.peakCount ? [describePeaks(upcoming)] : [])];
  return texts.map((text) => html("p", { class: "notice warn" }, prose(text)));
}

function tile(label, figure, note) {
  return html("div", { class: "card" },
    html("p", { class: "muted" }, label),
    html("strong", {}, figure),
    html("p", { class: "muted" }, note));
}

export function tiles({ lastHour: { pushes, lateness }, backlog }, upcoming) {
  const attempts = sum(Object.values(pushes));
  return [
    tile("Accepted, last hour", number(pushes.accepted), `of ${counted(attempts, "attempt")}`),
    tile("Lateness, p99", lateness ? bound(lateness.p99Ms) : "–",
      lateness ? `median ${bound(lateness.p50Ms)}` : "no push in the last hour"),
    tile("Overdue now", number(backlog.overdue),
      backlog.overdue ? `the oldest by ${duration(backlog.oldestMs)}` : "nothing is waiting"),
    tile("Next 24 hours", upcoming ? number(upcoming.pushes) : "–",
      upcoming?.peakCount ? `${counted(upcoming.peakCount, "peak")} would be late`
        : upcoming ? "no peak above the rate" : "not counted yet"),
  ];
}

// Rows of { name, count, mark, action }, each with a bar against the largest.
function shares(rows) {
  const most = Math.max(...rows.map((row) => row.count));
  return rows.map(({ name, count, mark, action }) => {
    const bar = html("div", { class: `bar ${mark}` });
    bar.style.width = `${(100 * count) / most}%`;
    return html("div", { class: "share" },
      html("span", {}, name), html("strong", {}, number(count)), action, bar);
  });
}

export function failures({ items }, retry) {
  if (items.length === 0) return empty("No reminder failed or expired in this time.");
  return shares(items.map(({ state, reason, count }) => {
    const name = typeof reason === "string" && reason ? reason : state;
    const mark = state === "expired" ? "late" : "rejected";
    return { name, count, mark, action: button("Retry…", () => retry(name)) };
  }));
}

export function tiers({ items }) {
  if (items.length === 0) return empty("There are no members.");
  return shares(items.map(({ tier, count }) => (
    { name: String(tier ?? "no tier"), count, mark: tier ? "accepted" : "dead" })));
}

export function kinds({ jobs, paused, executors }, setPaused) {
  const columns = {
    Kind: "", State: "", Pending: "number", Running: "number", Dead: "number", "": "number",
  };
  return table(columns, Object.entries(jobs).map(([kind, { pending, running, dead }]) => {
    const isPaused = paused.includes(kind);
    const isTaken = executors.some((each) => kind in each.partitions && !each.problems.drain);
    return [
      kind, pill(isPaused ? "paused" : isTaken ? "active" : "no executor"),
      number(pending), number(running), number(dead),
      button(isPaused ? "Resume" : "Pause", () => setPaused(!isPaused, kind)),
    ];
  }));
}

export function executors(list) {
  if (list.length === 0) return empty("No executor is running.");
  const columns = { Executor: "", Version: "", Partitions: "number", Health: "" };
  return table(columns, list.map(({ id, version, partitions, problems }) => {
    const count = (key) => sum(Object.values(partitions).map((topic) => topic[key]));
    const subjects = Object.keys(problems).join(", ");
    const health = subjects ? pill(subjects, "warn") : pill("ready", "good");
    return [html("code", {}, id), version, `${count("held")} of ${count("total")}`, health];
  }));
}

function noteOn({ reason, lease, waitingFor, nextAttemptAt, published }) {
  if (reason) return reason;
  if (lease) return `on ${lease.holder}`;
  if (waitingFor) return `waits for ${waitingFor}`;
  if (nextAttemptAt) return `runs again ${moment(nextAttemptAt)}`;
  return published === false ? "not in Kafka yet" : "";
}

export function jobs({ items }, retry) {
  if (items.length === 0) return empty("There are no such jobs.");
  const columns = {
    Status: "", Kind: "", Due: "", Size: "number", Attempts: "number", Job: "", Note: "prose",
    "": "number",
  };
  return table(columns, items.map((job) => [
    pill(job.status), job.kind, moment(job.due), number(job.size), number(job.attempts ?? 0),
    html("code", {}, job.id), noteOn(job),
    job.status === "dead" && button("Retry…", () => retry(job.id)),
  ]));
}

const RETRIED = {
  reminders: ["reminder"],
  deadJobs: ["dead job"],
  broadcasts: ["broadcast"],
  broadcastUsers: ["user of a broadcast", "users of broadcasts"],
};

export function retryPreview({ reasons, skipped }) {
  return [
    ...reasons.map(({ what, count, reason }) =>
      html("p", {}, html("strong", {}, counted(count, ...RETRIED[what])), `: ${reason}`)),
    ...skipped.map(({ id, why }) => html("p", { class: "muted" }, `Not ${id}: ${why}.`)),
    reasons.length > 0 && html("p", { class: "muted" },
      "They are sent now, however late. No device that accepted a push gets it again."),
  ];
}
