// Draws the fabric and its legend.

const picture = byId("picture");
const partOfShape = new WeakMap();  // A node, or a bundle of the cables between two nodes.

function shape(tag, attributes, part) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  if (part) partOfShape.set(made, part);
  return made;
}

function layer(id, shapes) {
  const group = shape("g", { id });
  for (const each of shapes) group.append(each);
  return group;
}

// Cables between the same two nodes are one line, in the colour of the busiest of them.
const bundles = [];
for (const node of nodes) node.bundles = new Map();
for (const cable of cables) {
  const [a, b] = cable.ends.map((end) => end.node);
  if (!a.bundles.has(b)) {
    bundles.push({ a, b, cables: [], load: 0, joinsSwitches: a.isSwitch && b.isSwitch });
    a.bundles.set(b, bundles.at(-1));
    b.bundles.set(a, bundles.at(-1));
  }
  const bundle = a.bundles.get(b);
  bundle.cables.push(cable);
  bundle.load = Math.max(bundle.load, ...cable.ends.map((end) => end.load ?? 0));
}
bundles.sort((a, b) => a.load - b.load);

// Four shades of blue, and a fifth colour for the busiest links if they stand out from the rest.
const busyLoads = bundles.map((bundle) => bundle.load).filter((load) => load > 0);
const hotLoad = Math.max(Math.ceil(0.9 * maxLoad), Math.floor(1.1 * (busyLoads[busyLoads.length >> 1] ?? 0)) + 1);
const topOfShade = (shade) => Math.ceil(shade * Math.min(maxLoad, hotLoad - 1) / 4);
const shadeOf = (load) => load >= hotLoad ? 5 : [0, 1, 2, 3, 4].find((shade) => load <= topOfShade(shade));

function curveOf({ a, b }) {
  if (a === b) return `M${a.x - 4},${a.y}c-8,-22 16,-22 8,0`;
  if (a.y !== b.y) return `M${a.x},${a.y}L${b.x},${b.y}`;
  const rise = Math.min(levels.length > 5 ? 44 : 100, 16 + Math.abs(a.x - b.x) / 6);
  return `M${a.x},${a.y}Q${(a.x + b.x) / 2},${a.y - rise} ${b.x},${b.y}`;
}

const lineOf = (bundle, kind) => shape("path", { d: curveOf(bundle), class: `cable ${kind}` }, bundle);
const plainLineOf = (bundle) => lineOf(bundle, bundle.joinsSwitches ? `load${shadeOf(bundle.load)}` : "to-host");
const isLostCable = (cable, marks) => marks.lost.has(cable) || cable.ends.some((end) => marks.lost.has(end.node));

function markOfBundle(bundle, marks) {
  // A line to each host of a lost switch would hide the hosts.
  if (bundle.a.home === bundle.b || bundle.b.home === bundle.a) return null;
  if (bundle.cables.some((cable) => isLostCable(cable, marks))) return "lost";
  if (bundle.cables.some((cable) => cable.ends.some((end) => end.isLooping))) return "looping";
  return bundle.cables.some((cable) => cable.isSlow) ? "slow" : null;
}

function markOfNode(node, marks) {
  if (marks.lost.has(node)) return "lost";
  if (marks.cutOff.has(node) || (node.home && node.ends.every((end) => isLostCable(end.cable, marks)))) return "cut-off";
  if (singlePoints.has(node)) return "single";
  return !node.isSwitch && node.ends.some((end) => end.cable.isSlow) ? "slow" : "";
}

function shapeOfNode(node, marks) {
  const common = { class: `node ${node.isSwitch ? "switch" : "host"} ${markOfNode(node, marks)}`, "data-name": node.label };
  return node.isSwitch
    ? shape("rect", { ...common, x: node.x - node.width / 2, y: node.y - 5, width: node.width, height: 10, rx: 2 }, node)
    : shape("circle", { ...common, cx: node.x, cy: node.y, r: node.home ? 3 : 6 }, node);
}

function labelOf(node, marks) {
  const { y, side, isUpright } = node.caption;
  const label = shape("text", {
    class: marks.lost.has(node) ? "label lost" : "label",
    "text-anchor": !isUpright ? "middle" : side === 1 ? "end" : "start",
    transform: isUpright ? `translate(${node.x + 3.5},${y}) rotate(-90)` : `translate(${node.x},${y + 4 + 4 * side})`,
  });
  label.textContent = shortLabel(node);
  return label;
}

function drawPicture(width, height, marks) {
  picture.setAttribute("width", width);
  picture.setAttribute("height", placeNodes(width, height));
  const drawn = bundles.filter(({ a, b }) => !a.home && !b.home);
  // Many lines stay apart only if they are thin.
  const density = drawn.length / Math.max(1, levels.length - 1) / width;
  picture.style.setProperty("--stroke", Math.max(0.35, Math.min(2, 0.22 / density)));
  picture.replaceChildren(
    layer("halos", drawn.filter((bundle) => singlePoints.has(bundle.cables[0])).map((bundle) => lineOf(bundle, "halo"))),
    layer("cables", drawn.filter((bundle) => !bundle.cables.every((cable) => isLostCable(cable, marks))).map(plainLineOf)),
    layer("focus", []),
    layer("marks", bundles.filter((bundle) => markOfBundle(bundle, marks)).map((bundle) => lineOf(bundle, markOfBundle(bundle, marks)))),
    layer("nodes", nodes.map((node) => shapeOfNode(node, marks))),
    layer("labels", standing.filter((node) => node.caption).map((node) => labelOf(node, marks))),
    layer("rings", []));
  drawLegend();
}

// Dims all cables but those of `focused`, which is a list of nodes.
function drawFocus(focused, marks) {
  const own = focused.flatMap((node) => [...node.bundles.values()].filter((bundle) =>
    (node.home || !(bundle.a.home || bundle.b.home)) && !bundle.cables.every((cable) => isLostCable(cable, marks))));
  picture.classList.toggle("has-focus", focused.length > 0);
  byId("focus").replaceChildren(...own.map(plainLineOf));
  byId("rings").replaceChildren(...focused.map((node) => {
    const [x, y] = node.isSwitch ? [node.width / 2 + 3, 8] : [6, 6];
    return shape("rect", { class: "ring", x: node.x - x, y: node.y - y, width: 2 * x, height: 2 * y, rx: 5 });
  }));
}

// It explains only what the picture holds.
function drawLegend() {
  const shades = [1, 2, 3, 4, 5].map((shade) => {
    const loads = busyLoads.filter((load) => shadeOf(load) === shade);
    return [`cable load${shade}`, `${[...new Set([loads[0], loads.at(-1)])].join("\u2013")} routes`];
  });
  const entries = [
    ["node switch", "switch"], ["node host", "host"], ["cable load0", "idle"], ...shades,
    ["cable looping", "in a loop"], ["cable lost", "lost cable"], ["node lost", "lost node"],
    ["node cut-off", "cut off"], ["cable slow", "slow cable"], ["node slow", "host on a slow cable"],
    ["node switch single", "single point of failure"], ["cable halo", "only cable between two parts"],
  ].filter(([kind]) => picture.querySelector(`.${kind.replaceAll(" ", ".")}`));
  byId("legend").replaceChildren(...entries.map(([kind, meaning]) => {
    const sample = shape("svg", {});
    sample.append(
      kind.startsWith("cable") ? shape("path", { class: kind, d: "M2,6H22" })
      : kind.includes("switch") ? shape("rect", { class: kind, x: 5, y: 2, width: 14, height: 8, rx: 2 })
      : shape("circle", { class: kind, cx: 12, cy: 6, r: 4 }));
    return element("span", {}, sample, meaning);
  }));
}
