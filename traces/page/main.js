// Fills in what never changes, and listens.
function showRun() {
  const verdict = run.passed ? "PASS" : isCutShort ? "NO VERDICT" : "FAIL";
  document.title = `${verdict} ${run.file} \u2013 Weft`;
  byId("verdict").textContent = verdict;
  byId("verdict").className = run.passed ? "" : isCutShort ? "open" : "failed";
  byId("file").textContent = run.file;
  byId("facts").textContent = `seed ${run.seed}, digest ${run.digest || "unknown"}, ${run.nodes.length} nodes`;
  byId("failure").textContent = run.failure.join("\n");
  byId("failure").hidden = run.passed;
  byId("to-failure").hidden = failure === null;
  if (isCutShort) byId("to-failure").textContent = "Go to the last event";
  for (const [state, colour] of Object.entries(LINK_COLOURS)) {
    const entry = element("span", "", `\u2501 ${state} `);
    entry.style.color = colour;
    byId("link-legend").append(entry);
  }
  for (const name of run.nodes) byId("nodes").append(new Option("", name));
  run.scenario.slice(0, -1).forEach((line, index) => {
    byId("scenario").append(element("li", index + 1 === run.failedLine ? "failing" : "", line || " "));
  });
}

// From a chosen event that the filters hide, it goes on where that would stand.
function stepWithKeys(press) {
  const page = Math.max(1, Math.floor(byId("scroller").clientHeight / ROW_HEIGHT) - 2);
  const step = {ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity}[press.key];
  if (!step || press.altKey || press.ctrlKey || ladder.shown.length === 0) return;
  const id = ladder.chosen?.id ?? 0;
  const from = step > 0 ? ladder.shown.findLastIndex((event) => event.id <= id)
                        : ladder.shown.findLastIndex((event) => event.id < id) + 1;
  const next = ladder.shown[Math.max(0, Math.min(ladder.shown.length - 1, from + step))];
  press.preventDefault();
  choose(next);
  updateAddress();
}

function clearFilters() {
  byId("filters").reset();
  filterEvents();
  updateAddress();
}

// The filters are cleared if they hide it.
function goToFailure() {
  if (failure === null) return;
  if (!ladder.shown.includes(failure)) {
    byId("filters").reset();
    filterEvents();
  }
  visit(failure);
}

showRun();
byId("filters").oninput = () => {
  filterEvents();
  updateAddress();
};
byId("filters").onsubmit = (submission) => submission.preventDefault();
byId("clear").onclick = clearFilters;
byId("to-failure").onclick = goToFailure;
byId("failure").onclick = () => getSelection().isCollapsed && goToFailure();
byId("scroller").onscroll = drawRows;
byId("scroller").onkeydown = stepWithKeys;
onpopstate = followAddress;
onresize = () => {
  layOut();
  if (events.length > 0) drawTopology(ladder.chosen ?? events.at(-1));
};
followAddress();
