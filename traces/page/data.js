// The run, as traces/page/page_writer.cc wrote it. Its strings are users' text: they go into the page
// through textContent and nothing else.
const byId = (id) => document.getElementById(id);
const run = JSON.parse(byId("run").textContent);
const KINDS = ["sent", "received", "mishap", "state", "raised", "timer", "log", "statement", "name", "wait"];

const secondsOf = (ns) => Math.floor(ns / 1e3) / 1e6;
const events = run.events.map(
  ([id, cause, sent, ns, node, destination, kind, routine, where, what, grounds, fields, qpn]) => ({
    id, cause, sent, node, destination, grounds, fields, qpn,
    seconds: secondsOf(ns),
    kind: KINDS[kind],
    routine: routine === 1,
    where: run.words[where],
    what: run.words[what],
  }));
const eventById = new Map(events.map((event) => [event.id, event]));

// What meets a mishap is no longer routine.
for (const event of events) {
  const sending = eventById.get(event.sent);
  if (event.kind !== "mishap" || !sending) continue;
  sending.routine = false;
  sending.lost ||= /^lost|dropped$/.test(event.what);
}

function isFailingLine(event) {
  const isOfLine = event.kind === "statement" && event.where === `line ${run.failedLine}`;
  return isOfLine && run.failedLine > 0 && !run.passed;
}

// The trace lacks its end, so nobody knows whether the run passed.
const isCutShort = !run.passed && run.digest === "";

// The event that broke the run, the line that failed, or the last that is shown of a trace that is
// cut short. Null if the run passed.
const failure = run.passed ? null
  : isCutShort ? events.findLast((event) => !event.routine && event.what !== "" && event.kind !== "name") ?? null
  : eventById.get(run.blamed) ?? events.findLast(isFailingLine) ?? null;

function formatTime(event) {
  return `${event.seconds.toFixed(6)}s`;
}

function element(tag, className = "", text = "") {
  const made = document.createElement(tag);
  made.className = className;
  made.textContent = text;
  return made;
}

