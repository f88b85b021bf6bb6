// Keeps the page up to date, and carries out what its buttons ask.
import { latenessChart, pushesChart, upcomingChart } from "./charts.js";
import { ask, byId, duration, empty, html, show } from "./dom.js";
import * as panels from "./panels.js";
import { Refusal, forgetKey, get, hasKey, post, setKey } from "./server.js";
import { story } from "./story.js";

const OFTEN_MS = 5000;
const RARELY_MS = 60000; // for what reads the app's own collections
const AFTER_FAILURE_MS = 20000;
const JOBS_SHOWN = 8;
const NARROWEST = 200;
const UNAUTHORIZED = 401;

const span = () => byId("span").value;
let sought = null;

// Each holds the last `answer`, and the `problem` of a later request that failed.
const sources = {
  stats: { everyMs: OFTEN_MS, read: () => get("stats", { span: span() }) },
  jobs: {
    everyMs: OFTEN_MS,
    read: () => get("jobs", { status: byId("job-status").value, limit: JOBS_SHOWN }),
  },
  story: {
    everyMs: OFTEN_MS,
    read: () => sought && get(`why/${encodeURIComponent(sought.id)}`, { user: sought.user }),
  },
  upcoming: { everyMs: RARELY_MS, read: () => get("stats/upcoming") },
  failures: { everyMs: RARELY_MS, read: () => get("stats/failures", { span: span() }) },
  tiers: { everyMs: 5 * RARELY_MS, read: () => get("stats/tiers") },
};

async function refresh(source) {
  const turn = (source.turn = Symbol());
  source.dueAt = Infinity;
  const outcome = {};
  try {
    outcome.answer = await source.read();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    outcome.problem = error;
  }
  if (turn !== source.turn) return;
  const waitMs = outcome.problem ? Math.min(source.everyMs, AFTER_FAILURE_MS) : source.everyMs;
  Object.assign(source, { problem: null, dueAt: Date.now() + waitMs }, outcome);
  if (source.problem?.status === UNAUTHORIZED) askForKey();
  else draw();
}

const refreshAll = () => Promise.all(Object.values(sources).map(refresh));

function refreshDue() {
  if (document.hidden || !byId("sign-in").hidden) return;
  for (const source of Object.values(sources)) if (source.dueAt <= Date.now()) refresh(source);
}

function askForKey() {
  if (hasKey()) show("key-problem", "That key was refused.");
  forgetKey();
  for (const source of Object.values(sources)) Object.assign(source, { turn: null, answer: null });
  for (const id of ["figures", "controls", "health", "outage"]) byId(id).hidden = true;
  byId("sign-in").hidden = false;
  byId("key").focus();
}

// Actions

async function act(work) {
  try {
    if (await work()) await refreshAll();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    await ask("That did not work", html("p", {}, error.message));
  }
}

const setPaused = (paused, kind) => act(async () => {
  const effect = html("p", {},
    "Every executor stops this work within 2 seconds. A push that waits longer than the " +
    "maximum lateness expires.");
  if (paused && !(await ask(`Pause ${kind ?? "the whole fleet"}?`, effect, "Pause"))) return false;
  return post(paused ? "pause" : "resume", { kind });
});

const retry = (selection) => act(async () => {
  const preview = await post("retry", {}, selection);
  const [title, yes] =
    preview.reasons.length ? ["Send these again?", "Retry"] : ["Nothing to retry"];
  if (!(await ask(title, panels.retryPreview(preview), yes))) return false;
  const done = await post("retry", {}, { ...selection, execute: true });
  if (done.waitsForCreator) {
    const delay = "Kafka did not answer, so they run after the next creator's pass.";
    await ask("Queued", html("p", {}, delay));
  }
  return true;
});

const retryOne = (id) => retry({ ids: [id] });
const retryReason = (reason) => retry({ kind: "reminders", reason, from: span() });

// Drawing

const drawn = new Map();

// Left alone while its inputs stay the same, a panel keeps its focus and selected text.
function update(id, inputs, build) {
  const fingerprint = JSON.stringify(inputs);
  if (drawn.get(id) === fingerprint) return;
  drawn.set(id, fingerprint);
  show(id, build());
}

function panel(id, { answer, problem }, build) {
  const width = Math.max(byId(id).clientWidth, NARROWEST);
  update(id, [answer, problem?.message, width], () => {
    if (problem) return empty(`Cannot be shown: ${problem.message}.`);
    return answer ? build(answer, width) : empty("Loading…");
  });
}

function drawHealth(stats, problem, warningCount) {
  const [tone, text] = problem ? ["bad", "No answer"]
    : stats.paused.length > 0 ? ["warn", "Paused"]
    : stats.warnings.length > 0 ? ["warn", "Needs attention"]
    : ["good", warningCount > 0 ? "Healthy, peak ahead" : "Healthy"];
  byId("health").className = `pill ${tone}`;
  byId("health").hidden = false;
  update("health", text, () => text);
  document.title = `${text} · Belfry`;
}

function drawStats(stats, upcoming) {
  const { time, creatorRanAt, jobs, paused, history } = stats;
  const executors = stats.executors.map(({ seenAt, ...lasting }) => lasting);
  const creator = creatorRanAt
    ? `The creator ran ${duration(Math.max(new Date(time) - new Date(creatorRanAt), 0))} ago.`
    : "No creator has run.";

  show("brake", panels.isAllPaused(stats) ? "Resume all" : "Pause all");
  show("footer", `${creator} Times are in ${Intl.DateTimeFormat().resolvedOptions().timeZone}.`);
  update("warnings", [stats.warnings, upcoming?.peaks], () => panels.warnings(stats, upcoming));
  update("tiles", [stats.lastHour, stats.backlog, upcoming], () => panels.tiles(stats, upcoming));
  update("kinds", [jobs, paused, executors], () => panels.kinds(stats, setPaused));
  update("executors", executors, () => panels.executors(executors));
  panel("pushes", { answer: history }, (_, width) => pushesChart(stats, width));
  panel("lateness", { answer: history }, (_, width) => latenessChart(stats, width));
}

function draw() {
  const { answer: stats, problem } = sources.stats;
  const upcoming = sources.upcoming.answer;
  const main = byId("figures");

  if (!byId("sign-in").hidden || !(stats || problem)) return;
  byId("outage").hidden = !problem;
  if (problem) update("outage", problem.message, () => `No current figures: ${problem.message}.`);
  drawHealth(stats, problem, upcoming?.peakCount);
  if (!stats) return;
  main.hidden = byId("controls").hidden = false;
  main.classList.toggle("stale", Boolean(problem));

  drawStats(stats, upcoming);
  panel("upcoming", sources.upcoming, upcomingChart);
  panel("failures", sources.failures, (answer) => panels.failures(answer, retryReason));
  panel("tiers", sources.tiers, panels.tiers);
  panel("jobs", sources.jobs, (answer) => panels.jobs(answer, retryOne));
  if (sought) panel("story", sources.story, (answer) => story(answer, retryOne));
}

// Wiring

function onSubmit(id, handle) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    handle();
  });
}

onSubmit("sign-in", () => {
  setKey(byId("key").value);
  byId("key").value = "";
  byId("sign-in").hidden = true;
  sources.stats.problem = null;
  refreshAll();
});
onSubmit("why", () => {
  sought = { id: byId("why-id").value.trim(), user: byId("why-user").value.trim() };
  refresh(sources.story);
});
byId("span").addEventListener("change", () => [sources.stats, sources.failures].forEach(refresh));
byId("job-status").addEventListener("change", () => refresh(sources.jobs));
byId("brake").addEventListener("click", () => setPaused(!panels.isAllPaused(sources.stats.answer)));
addEventListener("resize", draw);

setInterval(refreshDue, 1000);
refreshAll();
