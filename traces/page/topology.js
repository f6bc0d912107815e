// The fabric as it was cabled at the start, with each link in its state at the chosen event.
const LINK_COLOURS = {ACTIVE: "#17753d", ARMED: "#d99a1c", INIT: "#8a63c7", DOWN: "#c0271c"};
const MOST_NAMED = 12;
const LABEL_WIDTH = 120;
const switches = new Set(run.switches);
const places = placeNodes();

// From 0 to 1 both ways. A tree gets a row for each level, and any other fabric a circle.
function placeNodes() {
  const neighbours = run.nodes.map(() => []);
  for (const [a, , b] of run.cables) {
    neighbours[a]?.push(b);
    neighbours[b]?.push(a);
  }
  const rows = [[...run.nodes.keys()].filter((node) => !switches.has(node))];
  const levels = new Map(rows[0].map((node) => [node, 0]));
  for (const row of rows) {
    const next = [...new Set(row.flatMap((node) => neighbours[node] ?? []))].filter((node) => !levels.has(node));
    for (const node of next) levels.set(node, rows.length);
    if (next.length > 0) rows.push(next);
  }
  const placed = [];
  const isTree = run.cables.every(([a, , b]) => !switches.has(a) || levels.get(a) !== levels.get(b));
  if (isTree) {
    rows.forEach((row, level) => row.forEach((node, index) => {
      placed[node] = [(index + 0.5) / row.length, rows.length === 1 ? 0.5 : 1 - level / (rows.length - 1)];
    }));
    return placed;
  }
  const onCircle = (turn, radius) => [0.5 + radius * Math.sin(2 * Math.PI * turn), 0.5 - radius * Math.cos(2 * Math.PI * turn)];
  run.switches.forEach((node, index) => {
    placed[node] = onCircle(index / switches.size, 0.3);
    const hosts = (neighbours[node] ?? []).filter((other) => !switches.has(other));
    hosts.forEach((host, order) => {
      placed[host] = onCircle((index + (order + 0.5) / hosts.length - 0.5) / switches.size, 0.47);
    });
  });
  return placed;
}

// A line of the scenario is shown with what it does at once.
function lastIdOf(event) {
  if (event.kind !== "statement") return event.id;
  const effects = new Set([event.id]);
  let last = event.id;
  for (let index = events.indexOf(event) + 1; events[index]?.seconds === event.seconds; ++index) {
    if (effects.has(events[index].cause)) effects.add(last = events[index].id);
  }
  return last;
}

function nodesOffAt(lastId) {
  const off = new Set();
  for (const [id, node, isOff] of run.powerChanges) {
    if (id > lastId) break;
    isOff ? off.add(node) : off.delete(node);
  }
  return off;
}

// The lesser state of each cable's two ends.
function linkStatesAt(lastId) {
  const ports = new Map();
  for (const [id, node, port, state] of run.portChanges) {
    if (id > lastId) break;
    ports.set(node * 256 + port, run.words[state]);
  }
  return run.cables.map(([a, portA, b, portB]) => {
    const ends = [a * 256 + portA, b * 256 + portB].map((end) => ports.get(end) ?? "INIT");
    return ["DOWN", "INIT", "ARMED"].find((state) => ends.includes(state)) ?? "ACTIVE";
  });
}

function drawTopology(event) {
  const canvas = byId("topology");
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const at = (node) => {
    const [x, y] = places[node] ?? [0, 0];
    return [10 + x * (width - 20), 18 + y * (height - 40)];
  };
  const isSmall = run.nodes.length <= MOST_NAMED;
  const lastId = lastIdOf(event);
  const states = linkStatesAt(lastId);
  const off = nodesOffAt(lastId);
  for (const [state, colour] of Object.entries(LINK_COLOURS)) {
    pen.beginPath();
    run.cables.forEach(([a, , b], index) => {
      if (states[index] !== state) return;
      pen.moveTo(...at(a));
      pen.lineTo(...at(b));
    });
    pen.strokeStyle = colour;
    pen.lineWidth = state === "DOWN" ? 2.5 : Math.min(1.5, Math.max(0.1, 60 / run.cables.length));
    pen.setLineDash(state === "DOWN" ? [5, 3] : []);
    pen.stroke();
  }
  pen.font = "11px sans-serif";
  pen.textAlign = "center";
  const labels = [];
  run.nodes.forEach((name, node) => {
    const [x, y] = at(node);
    const isInvolved = node === event.node || node === event.destination || off.has(node);
    const size = isSmall || isInvolved ? 9 : run.nodes.length < 200 ? 5 : 2;
    pen.fillStyle = off.has(node) ? LINK_COLOURS.DOWN : isInvolved ? "#1d5fbf" : "#1c2430";
    pen.fillRect(x - size / 2, y - size / 2, size, size);
    if (!isSmall && !isInvolved) return;
    labels.push([pen.fillStyle, off.has(node) ? `${name} (off)` : name, x, switches.has(node) ? y - 8 : y + 17]);
  });
  // Names come last, with a rim that keeps them readable over cables.
  Object.assign(pen, {strokeStyle: "#fff", lineWidth: 4, lineJoin: "round"});
  pen.setLineDash([]);
  for (const [colour, text, x, y] of labels) {
    const half = Math.min(pen.measureText(text).width, LABEL_WIDTH) / 2;
    const middle = Math.max(half, Math.min(width - half, x));
    pen.fillStyle = colour;
    pen.strokeText(text, middle, y, LABEL_WIDTH);
    pen.fillText(text, middle, y, LABEL_WIDTH);
  }
  describeLinks(states);
  byId("off").textContent = off.size > 0 ? `Off: ${[...off].map((node) => run.nodes[node]).join(", ")}` : "";
}

function describeLinks(states) {
  const counts = Object.keys(LINK_COLOURS)
    .map((state) => [states.filter((other) => other === state).length, state])
    .filter(([count]) => count > 0).map((pair) => pair.join(" "));
  const down = run.cables.filter((cable, index) => states[index] === "DOWN").slice(0, MOST_NAMED)
    .map(([a, portA, b, portB]) => `${run.nodes[a]}:${portA} \u2013 ${run.nodes[b]}:${portB}`);
  byId("links").textContent = counts.join(", ") + (down.length > 0 ? `: ${down.join(", ")}` : "");
}

