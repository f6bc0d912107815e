// Sorts the switches into levels, and gives every node its place.

const HOST_PITCH = 8;
const LEAST_SLOT = 8;
const LETTER_WIDTH = 5.8;
const collator = new Intl.Collator("en", { numeric: true });
const standing = nodes.filter((node) => !node.home).sort((a, b) => collator.compare(a.label, b.label));

// By distance from `seeds`. Each part that they do not reach starts from its first node.
function levelsFrom(seeds) {
  const found = [];
  const seen = new Set();
  const spread = (start) => {
    for (let level = 0, front = start; front.length > 0; ++level) {
      for (const node of front) {
        seen.add(node);
        node.level = level;
        (found[level] ??= []).push(node);
      }
      front = [...new Set(front.flatMap((node) => [...node.neighbours]))].filter((node) => !seen.has(node));
    }
  };
  spread(seeds);
  for (const node of standing) if (!seen.has(node)) spread([node]);
  return found;
}

// A tree grows from its leaves, which have more hosts than the switches around them. If that leaves
// many cables within a level, it is no tree, and the levels are the distances from one switch.
function findLevels() {
  const fewest = standing.reduce((least, node) => Math.min(least, node.hosts.length), Infinity);
  const isLeaf = (node) => node.hosts.length > fewest &&
    [...node.neighbours].every((other) => other.hosts.length <= node.hosts.length);
  // A switch with no hosts yet is a leaf if it is cabled like one.
  const cablingOf = (node) => [...node.neighbours].map((other) => other.guid).sort().join();
  const leafCablings = new Set(standing.filter(isLeaf).map(cablingOf));
  const asTree = levelsFrom(standing.filter((node) => leafCablings.has(cablingOf(node))));
  const steps = standing.flatMap((node) => [...node.neighbours].map((other) => other.level - node.level));
  return 4 * steps.filter((step) => step === 0).length > steps.length ? levelsFrom([]) : asTree;
}

// Moves each node of `level` towards its neighbours in `other`, which gathers a fat tree's pods.
function orderBy(level, other) {
  const places = new Map(other.map((node, place) => [node, place]));
  const meanPlace = (node) => {
    const near = [...node.neighbours].filter((peer) => places.has(peer));
    return near.length === 0 ? other.length : near.reduce((sum, peer) => sum + places.get(peer), 0) / near.length;
  };
  const keys = new Map(level.map((node) => [node, meanPlace(node)]));
  level.sort((a, b) => keys.get(a) - keys.get(b) || collator.compare(a.label, b.label));
}

const levels = findLevels();
// In a tree of two levels all leaves have the same neighbours, and keep the order of their names.
if (levels.length > 2) {
  orderBy(levels[1], levels[0]);
  orderBy(levels[0], levels[1]);
}
for (let level = 1; level < levels.length; ++level) {
  if (levels.length > 2) orderBy(levels[level], levels[level - 1]);
  else levels[level].sort((a, b) => collator.compare(a.label, b.label));
}

// Managed switches call themselves "MF0;NAME:MODEL/U1". Names tend to differ at their ends.
function shortLabel(node) {
  const name = node.label.replace(/^MF\d+;([^:]+):\w+\/U1$/, "$1");
  return name.length > 22 ? `${name.slice(0, 7)}\u2026${name.slice(-14)}` : name;
}

const mostOf = (items, measure) => items.reduce((most, item) => Math.max(most, measure(item)), 0);
const widestLevel = mostOf(levels, (level) => level.length);
const leastWidth = 24 + LEAST_SLOT * widestLevel;

// How a level's hosts and labels fit into `width`.
function measureLevel(level, width) {
  const isDeep = levels.length > 5;
  // Equal slots keep the cables of a mesh at like angles.
  const slot = Math.min((width - 24) / (isDeep ? widestLevel : level.length), 220);
  const mostHosts = mostOf(level, (node) => node.hosts.length);
  const squarish = Math.ceil(Math.sqrt(3 * mostHosts));
  const columns = Math.max(1, Math.min(Math.floor((slot - 4) / HOST_PITCH), squarish));
  const labelWidth = LETTER_WIDTH * mostOf(level, (node) => shortLabel(node).length);
  const isUpright = labelWidth + 4 > slot;
  const labelHeight = !isUpright ? 12 : isDeep ? 0 : labelWidth;
  const hostsHeight = Math.ceil(mostHosts / columns) * HOST_PITCH;
  return { level, slot, columns, isUpright, labelHeight, hostsHeight, height: 10 + hostsHeight + labelHeight };
}

// `side` is 1 for hosts and labels below their switches, and -1 for above.
function placeLevel({ level, slot, columns, isUpright, labelHeight, hostsHeight }, middle, y, side) {
  level.forEach((node, place) => {
    node.x = middle + (place - (level.length - 1) / 2) * slot;
    node.y = y;
    node.width = Math.min(slot - 2, Math.max(14, columns * HOST_PITCH));
    const across = Math.min(columns, node.hosts.length);
    node.hosts.forEach((host, index) => {
      host.x = node.x + (index % across - (across - 1) / 2) * HOST_PITCH;
      host.y = y + side * (11 + Math.floor(index / across) * HOST_PITCH);
    });
    const hasRoom = labelHeight > 0 && place % Math.ceil(11 / slot) === 0;
    node.caption = hasRoom ? { y: y + side * (9 + hostsHeight), side, isUpright } : null;
  });
}

// Sets x and y of every node, and `caption` of those whose label has room. Returns the height, which
// is near `wantedHeight` if the levels allow it.
function placeNodes(width, wantedHeight) {
  const rows = levels.map((level) => measureLevel(level, width)).reverse();
  // Cables within the top level arch above it. If there are none, its labels have that room.
  const hasArches = levels.at(-1).some((node) => node.ends.some((end) => end.far.node.level === node.level));
  const topSide = hasArches || rows.length === 1 ? 1 : -1;
  const margin = hasArches ? 60 : 12;
  const taken = rows.reduce((sum, row) => sum + row.height, margin + 12);
  const gap = Math.max(rows.length <= 3 ? 90 : 24, Math.min(260, (wantedHeight - taken) / Math.max(1, rows.length - 1)));
  let y = margin;
  for (const row of rows) {
    const side = row === rows[0] ? topSide : 1;
    placeLevel(row, width / 2, side === 1 ? y : y + row.height, side);
    y += row.height + gap;
  }
  return Math.floor(y - gap + 12);
}
