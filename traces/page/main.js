// Fills in what never changes, and listens.
function showRun() {
  const verdict = run.passed ? "PASS" : "FAIL";
  document.title = `${verdict} ${run.file} \u2013 Weft`;
  byId("verdict").textContent = verdict;
  byId("verdict").classList.toggle("failed", !run.passed);
  byId("file").textContent = run.file;
  byId("facts").textContent = `seed ${run.seed}, digest ${run.digest || "unknown"}, ${run.nodes.length} nodes`;
  byId("failure").textContent = run.failure.join("\n");
  byId("failure").hidden = run.passed;
  for (const name of run.nodes) byId("nodes").append(new Option("", name));
  run.scenario.slice(0, -1).forEach((line, index) => {
    byId("scenario").append(element("li", index + 1 === run.failedLine ? "failing" : "", line || " "));
  });
}

function stepWithKeys(press) {
  const step = {ArrowDown: 1, ArrowUp: -1}[press.key];
  const next = step && ladder.shown[ladder.shown.indexOf(ladder.chosen) + step];
  if (!next) return;
  press.preventDefault();
  choose(next);
}

showRun();
filterEvents();
byId("filters").oninput = filterEvents;
byId("filters").onsubmit = (submission) => submission.preventDefault();
byId("scroller").onscroll = drawRows;
byId("scroller").onkeydown = stepWithKeys;
onresize = () => {
  drawRows();
  if (ladder.chosen) drawTopology(ladder.chosen);
};
const opening = run.passed ? null : eventById.get(run.blamed) ?? events.findLast(isFailingLine);
if (opening) {
  choose(opening);
} else if (events.length > 0) {
  drawTopology(events.at(-1));
}
