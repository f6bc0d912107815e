// The ladder. Only the rows in view exist, so its cost does not grow with the run.
const ROW_HEIGHT = 22;
const WIDE_LANE = 76;
const NARROW_LANE = 52;
const LEAST_TEXT_WIDTH = 480;
const TIME_WIDTH = 100;
const MOST_LANES = 6;
const MARKS = {sent: "\u21ba", received: "\u25bc", mishap: "\u2716", state: "\u25cf", raised: "\u25c6",
               timer: "\u25f7", wait: "\u25f7", log: "\u25ab"};
const ladder = {shown: [], lanes: new Map(), laneWidth: WIDE_LANE, rows: new Map(), chosen: null, ancestors: new Set()};

// Each filter as a test of an event, with the words that blame it when nothing passes.
function readFilters() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const name = byId("node").value;
  const node = run.nodes.indexOf(name);
  const from = byId("from").valueAsNumber;
  const until = byId("until").valueAsNumber;
  const isShown = (kind) => byId(`show-${kind === "wait" ? "timer" : kind}`)?.checked ?? true;
  const shownKinds = new Set(KINDS.filter(isShown));
  const withRoutine = byId("show-routine").checked;
  const hasWords = (event) => {
    const text = [event.where, event.what, ...event.fields.map((word) => run.words[word])].join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  };
  return [
    [(event) => withRoutine || !event.routine || isFailingLine(event), "are routine; tick \u201croutine SMPs\u201d"],
    [(event) => shownKinds.has(event.kind), "are of a kind that is not ticked"],
    [(event) => !(event.seconds < from || event.seconds > until), "are outside that stretch of time"],
    [(event) => name === "" || (node >= 0 && (event.node === node || event.destination === node)),
     node >= 0 ? "are on other nodes" : "are on other nodes, as no node has that name"],
    [(event) => words.length === 0 || hasWords(event), "lack those words"],
  ];
}

// Names the first filter that alone keeps events out.
function whyNothingMatches(candidates, filters) {
  for (const [blamed, reason] of filters) {
    const others = candidates.filter((event) => filters.every(([passes]) => passes === blamed || passes(event)));
    if (others.length > 0) return `Nothing matches: the ${others.length} that pass the other filters ${reason}.`;
  }
  return "Nothing matches, and more than one filter is in the way.";
}

function filterEvents() {
  const filters = readFilters();
  const candidates = events.filter((event) => event.what !== "" && event.kind !== "name");
  ladder.shown = candidates.filter((event) => filters.every(([passes]) => passes(event)));
  byId("empty").textContent = ladder.shown.length > 0 ? "" : whyNothingMatches(candidates, filters);
  const cut = events.length > 0 && events[0].id > 1 ? `; the first ${events[0].id - 1} are not kept` : "";
  byId("count").textContent = `${ladder.shown.length} of ${events.length} events${cut}`;
  byId("rows").style.height = `${ladder.shown.length * ROW_HEIGHT}px`;
  layOut();
}

function layOut() {
  ladder.rows.clear();
  chooseLanes();
  ladder.chosen ? scrollToEvent(ladder.chosen) : drawRows();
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
  const room = byId("scroller").clientWidth - TIME_WIDTH - LEAST_TEXT_WIDTH;
  ladder.laneWidth = Math.max(NARROW_LANE, Math.min(WIDE_LANE, Math.floor(room / titles.length)));
  byId("ladder").style.setProperty("--lane", `${ladder.laneWidth}px`);
  byId("ladder").style.setProperty("--track", `${titles.length * ladder.laneWidth}px`);
}

function laneCentre(node) {
  return ((ladder.lanes.get(node) ?? ladder.lanes.size) + 0.5) * ladder.laneWidth;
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
  row.title = `${event.where}  ${event.what}`;
  row.onclick = () => visit(event);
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
  // The headings cover the rows that scroll under them, however far those reach.
  const letters = Math.max(0, ...inView.map((event) => event.where.length + event.what.length + 2));
  byId("lanes").style.width = `calc(${TIME_WIDTH}px + var(--track) + ${letters}ch)`;
}

// To the event or, if it is filtered out, to where it would be.
function scrollToEvent(event) {
  const scroller = byId("scroller");
  const after = ladder.shown.findIndex((other) => other.id >= event.id);
  const top = (after < 0 ? ladder.shown.length : after) * ROW_HEIGHT;
  // The headings take the height of one row.
  if (top < scroller.scrollTop || top + 2 * ROW_HEIGHT > scroller.scrollTop + scroller.clientHeight) {
    scroller.scrollTop = top - scroller.clientHeight / 2;
  }
  drawRows();
}

