// The nodes, cables and report that cli/check/fabric_page.cc wrote, joined to each other.

const byId = (id) => document.getElementById(id);
const { nodes, cables, report, title, showsLoss } = JSON.parse(byId("data").textContent);
const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : noun.endsWith("ch") ? "es" : "s"}`;

// Children that are strings become text, and never markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat()) made.append(child);
  return made;
}

// By the names that the report uses: NODE and NODE:PORT.
const nodesByName = new Map();
const endsByName = new Map();

for (const node of nodes) {
  Object.assign(node, { ends: [], hosts: [], neighbours: new Set() });
  if (!node.isGone) nodesByName.set(node.name, node);
}
for (const cable of cables) {
  cable.ends.forEach((end, side) => {
    Object.assign(end, { node: nodes[end.node], cable, far: cable.ends[1 - side] });
    end.name = `${end.node.name}:${end.port}`;
    if (!cable.isGone) endsByName.set(end.name, end);
  });
  const [a, b] = cable.ends;
  a.node.ends.push(a);
  // A loopback plug has both of its ends in one port.
  if (b.node !== a.node || b.port !== a.port) b.node.ends.push(b);
}

// A host is drawn below the switch of its first port. All other nodes stand on a level.
for (const node of nodes) {
  node.ends.sort((a, b) => Boolean(a.cable.isGone) - Boolean(b.cable.isGone) || a.port - b.port);
  if (!node.isSwitch) node.home = node.ends.find((end) => end.far.node.isSwitch)?.far.node;
}
for (const node of nodes.filter((node) => !node.home)) {
  const peers = [...new Set(node.ends.map((end) => end.far.node))];
  node.hosts = peers.filter((peer) => peer.home === node);
  node.neighbours = new Set(peers.filter((peer) => !peer.home && peer !== node));
}

const maxLoad = cables.reduce(
  (most, cable) => Math.max(most, ...cable.ends.map((end) => end.load ?? 0)), 0);
const singlePoints = new Set(report.single_points_of_failure.map(({ lost }) => partNamed(lost[0])));

// A node or a cable.
function partNamed(name) {
  return nodesByName.get(name) ?? endsByName.get(name)?.cable;
}

function nodeNamed(name) {
  return nodesByName.get(name) ?? endsByName.get(name)?.node;
}

// A list for each: a node's name, or both ends of a cable.
function lostParts(loss) {
  return [...new Set(loss.lost.map(partNamed))].map((part) => loss.lost.filter((name) => partNamed(name) === part));
}

// The nodes and cables that are gone under `loss`, which may be missing, and the hosts that it cuts
// off. Without a loss, a host counts as cut off if most of the others cannot reach it.
function marksOf(loss) {
  const lost = new Set([...nodes, ...cables].filter((part) => part.isGone));
  for (const name of loss?.lost ?? []) lost.add(partNamed(name));
  const isMissed = (end) => 2 * (end.missedBy ?? 0) > report.hosts - 1;
  const cutOff = loss ? loss.cut_off.map(nodeNamed) : nodes.filter((node) => node.ends.some(isMissed));
  return { lost, cutOff: new Set(cutOff) };
}
