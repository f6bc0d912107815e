// The ladder. Only the rows in view exist, so its cost does not grow with the run.
const ROW_HEIGHT = 22;
const LANE_WIDTH = 76;
const MOST_LANES = 6;
const MARKS = {sent: "\u21ba", received: "\u25bc", mishap: "\u2716", state: "\u25cf", raised: "\u25c6",
               timer: "\u25f7", log: "\u25ab"};
const ladder = {shown: [], lanes: new Map(), rows: new Map(), chosen: null, ancestors: new Set()};

function filterEvents() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const name = byId("node").value;
  const node = name === "" ? null : run.nodes.indexOf(name);
  const from = byId("from").valueAsNumber;
  const until = byId("until").valueAsNumber;
  const hidden = ["state", "timer", "log"].filter((kind) => !byId(`show-${kind}`).checked);
  const withRoutine = byId("show-routine").checked;
  ladder.shown = events.filter((event) => {
    if (event.what === "" || event.kind === "name" || hidden.includes(event.kind)) return false;
    if (event.routine && !withRoutine && !isFailingLine(event)) return false;
    if (event.seconds < from || event.seconds > until) return false;
    if (node !== null && (node < 0 || (event.node !== node && event.destination !== node))) return false;
    if (words.length === 0) return true;
    const text = `${event.where} ${event.what}`.toLowerCase();
    return words.every((word) => text.includes(word));
  });
  const cut = events.length > 0 && events[0].id > 1 ? `; the first ${events[0].id - 1} are not kept` : "";
  byId("count").textContent = `${ladder.shown.length} of ${events.length} events${cut}`;
  byId("rows").style.height = `${ladder.shown.length * ROW_HEIGHT}px`;
  ladder.rows.clear();
  chooseLanes();
  drawRows();
}

// The busiest nodes get a lane each, and the rest share the last.
function chooseLanes() {
  const counts = new Map();
  for (const {node, destination} of ladder.shown) {
    for (const one of [node, destination]) if (one >= 0) counts.set(one, (counts.get(one) ?? 0) + 1);
  }
  const busiest = [...counts.keys()].sort((a, b) => counts.get(b) - counts.get(a) || a - b)
    .slice(0, MOST_LANES).sort((a, b) => a - b);
  ladder.lanes = new Map(busiest.map((node, lane) => [node, lane]));
  const titles = busiest.map((node) => run.nodes[node] ?? `node${node}`);
  if (counts.size > busiest.length) titles.push("others");
  byId("lanes").replaceChildren(
    ...titles.map((title) => Object.assign(element("span", "", title), {title})));
  byId("ladder").style.setProperty("--lane", `${LANE_WIDTH}px`);
  byId("ladder").style.setProperty("--track", `${titles.length * LANE_WIDTH}px`);
}

function laneCentre(node) {
  return ((ladder.lanes.get(node) ?? ladder.lanes.size) + 0.5) * LANE_WIDTH;
}

function drawTrack(event) {
  const track = element("span", "track");
  if (event.node < 0) return track;
  const start = laneCentre(event.node);
  const end = event.destination < 0 ? start : laneCentre(event.destination);
  const shape = start === end ? element("span", "mark", MARKS[event.kind])
                              : element("span", end < start ? "arrow back" : "arrow");
  shape.style.left = `${Math.min(start, end)}px`;
  if (start !== end) shape.style.width = `${Math.abs(end - start)}px`;
  track.append(shape);
  return track;
}

function drawRow(event, position) {
  const row = element("div", `row ${event.kind}`);
  const marks = {routine: event.routine, lost: event.lost, failing: isFailingLine(event)};
  for (const [name, holds] of Object.entries(marks)) row.classList.toggle(name, Boolean(holds));
  row.style.top = `${position * ROW_HEIGHT}px`;
  const hasLanes = ladder.lanes.has(event.node) &&
    (event.kind !== "sent" || ladder.lanes.has(event.destination));
  row.append(element("span", "time", formatTime(event)), drawTrack(event),
             element("span", "where", hasLanes ? "" : `${event.where}  `),
             element("span", "what", event.what));
  row.onclick = () => choose(event);
  return row;
}

function drawRows() {
  const scroller = byId("scroller");
  const first = Math.floor(scroller.scrollTop / ROW_HEIGHT);
  const inView = ladder.shown.slice(first, first + Math.ceil(scroller.clientHeight / ROW_HEIGHT) + 1);
  // A row that stays in view stays the same element, or a click or a selection on it would be lost.
  const rows = new Map(inView.map(
    (event, offset) => [event, ladder.rows.get(event) ?? drawRow(event, first + offset)]));
  for (const [event, row] of rows) {
    row.classList.toggle("chosen", event === ladder.chosen);
    row.classList.toggle("ancestor", ladder.ancestors.has(event));
  }
  const drawn = [...byId("rows").children];
  ladder.rows = rows;
  if (drawn.length === rows.size && drawn[0] === rows.get(inView[0])) return;
  byId("rows").replaceChildren(...rows.values());
}

// To the event or, if it is filtered out, to where it would be.
function scrollToEvent(event) {
  const scroller = byId("scroller");
  const after = ladder.shown.findIndex((other) => other.id >= event.id);
  const top = (after < 0 ? ladder.shown.length : after) * ROW_HEIGHT;
  if (top < scroller.scrollTop || top + ROW_HEIGHT > scroller.scrollTop + scroller.clientHeight) {
    scroller.scrollTop = top - scroller.clientHeight / 2;
  }
  drawRows();
}

