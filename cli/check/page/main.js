// What is chosen, and the mouse and keyboard. The address holds the choice, so that a link shows it.

const scroller = byId("scroller");
const MOST_ZOOM = 16;
let zoom = 1;
let chosenNode;
let chosenLoss = showsLoss ? report.losses[0] : undefined;
let marks = marksOf(chosenLoss);

function redraw() {
  const width = Math.floor(zoom * Math.max(scroller.clientWidth, leastWidth));
  // Tables below the picture should begin on the first screen.
  const height = innerHeight - (byId("tables").hasChildNodes() ? 330 : 180);
  drawPicture(width, Math.min(height, 0.75 * scroller.clientWidth), marks);
  drawFocus(chosenNode ? [chosenNode] : [], marks);
  byId("zoom-out").disabled = zoom === 1;
  byId("zoom-in").disabled = zoom === MOST_ZOOM;
}

function saveAddress() {
  const query = new URLSearchParams();
  if (chosenNode) query.set("node", chosenNode.guid);
  if (chosenLoss && !showsLoss) query.set("loss", chosenLoss.lost[0]);
  history.replaceState(null, "", `#${query}`);
}

function showTip(text, x, y) {
  const tip = Object.assign(byId("tip"), { hidden: !text, textContent: text });
  tip.style.left = "0";
  tip.style.left = `${Math.max(0, Math.min(x + 12, document.documentElement.clientWidth - tip.offsetWidth - 4))}px`;
  tip.style.top = `${y + 16 + tip.offsetHeight > innerHeight ? y - tip.offsetHeight - 10 : y + 16}px`;
}

function bringIntoView(node) {
  const isIn = (at, start, size) => at > start + 16 && at < start + size - 16;
  if (!isIn(node.x, scroller.scrollLeft, scroller.clientWidth)) scroller.scrollLeft = node.x - scroller.clientWidth / 2;
  if (!isIn(node.y, scroller.scrollTop, scroller.clientHeight)) scroller.scrollTop = node.y - scroller.clientHeight / 2;
}

function choose(node) {
  chosenNode = node;
  drawFocus(node ? [node] : [], marks);
  showDetails(node, marks);
  showTip("", 0, 0);
  document.querySelector("aside").scrollTop = 0;
  if (node) bringIntoView(node);
  saveAddress();
}

// For a link, which may be far from the picture, and may itself be replaced.
function chooseAndShow(node) {
  choose(node);
  scroller.focus();
}

function showLoss(loss) {
  chosenLoss?.row?.classList.remove("chosen");
  chosenLoss = loss;
  loss?.row?.classList.add("chosen");
  marks = marksOf(loss);
  const lost = `the loss of ${loss && lostParts(loss).map((names) => names.join(" to ")).join(" and ")}`;
  byId("caption").textContent = !loss ? "Colours give the routes between hosts on a cable. Parallel cables are one line, in the colour of the busiest."
    : showsLoss ? `After ${lost}, once the SM has rerouted.`
    : `What ${lost} cuts off. The colours of the other cables are those of the whole fabric.`;
  showFindings(loss);
  showDetails(chosenNode, marks);
  redraw();
}

function toggleLoss(loss) {
  showLoss(loss === chosenLoss ? undefined : loss);
  bringIntoView(nodeNamed(loss.lost[0]));
  document.querySelector("figure").scrollIntoView({ block: "nearest" });
  saveAddress();
}

function setZoom(wanted) {
  const middle = (scroller.scrollLeft + scroller.clientWidth / 2) / scroller.scrollWidth;
  zoom = Math.max(1, Math.min(MOST_ZOOM, wanted));
  redraw();
  scroller.scrollLeft = middle * scroller.scrollWidth - scroller.clientWidth / 2;
  if (chosenNode) bringIntoView(chosenNode);
}

// Left and right stay within a level, or among a switch's hosts. Down from the lowest level leads to
// the hosts.
function nodeAfterKey(key) {
  if (!chosenNode) return levels.at(-1)[0];
  const { home, level, hosts, neighbours, x } = chosenNode;
  const row = home ? home.hosts : levels[level];
  const nearestOn = (other) => {
    const cabled = [...neighbours].filter((node) => node.level === other);
    return (cabled.length > 0 ? cabled : [...levels[other] ?? []]).sort((a, b) => Math.abs(a.x - x) - Math.abs(b.x - x))[0];
  };
  switch (key) {
    case "ArrowLeft": return row[row.indexOf(chosenNode) - 1];
    case "ArrowRight": return row[row.indexOf(chosenNode) + 1];
    case "ArrowUp": return home ?? nearestOn(level + 1);
    default: return home ? undefined : nearestOn(level - 1) ?? hosts[0];
  }
}

scroller.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key.startsWith("Arrow")) {
    choose(nodeAfterKey(event.key) ?? chosenNode);
    const { left, top } = picture.getBoundingClientRect();
    showTip(tipOfNode(chosenNode), left + chosenNode.x, top + chosenNode.y);
  } else if (event.key === "Escape") {
    choose(undefined);
  } else if (event.key === "+" || event.key === "-") {
    setZoom(event.key === "+" ? zoom * 2 : zoom / 2);
  } else {
    return;
  }
  event.preventDefault();
});

function hover(part, event) {
  const node = part?.ends ? part : undefined;
  showTip(node ? tipOfNode(node) : part ? tipOfBundle(part) : "", event.clientX, event.clientY);
  drawFocus([...new Set([chosenNode, node].filter(Boolean))], marks);
}
picture.addEventListener("pointerover", (event) => hover(partOfShape.get(event.target), event));
picture.addEventListener("pointerleave", (event) => hover(undefined, event));
scroller.addEventListener("blur", () => showTip("", 0, 0));
picture.addEventListener("click", (event) => {
  const part = partOfShape.get(event.target);
  choose(part?.ends ? part : undefined);
});

// Enter goes on to the next match.
function findNode(goesOn) {
  const wanted = byId("find").value.trim().toLowerCase();
  const isExact = (node) => node.label.toLowerCase() === wanted;
  const has = (text) => text.toLowerCase().includes(wanted);
  const matches = nodes
    .filter((node) => wanted && (has(node.label) || has(node.description) || (wanted.length >= 6 && has(node.guid))))
    .sort((a, b) => isExact(b) - isExact(a));
  const place = goesOn ? (matches.indexOf(chosenNode) + 1) % matches.length : 0;
  byId("found").textContent = !wanted ? "" : matches.length === 0 ? "No node has that name or GUID"
    : `${place + 1} of ${matches.length}${matches.length > 1 ? "; Enter shows the next" : ""}`;
  choose(matches[place]);
}
byId("find").addEventListener("input", () => findNode(false));
byId("tools").addEventListener("submit", (event) => {
  event.preventDefault();
  findNode(true);
});
byId("zoom-in").addEventListener("click", () => setZoom(zoom * 2));
byId("zoom-out").addEventListener("click", () => setZoom(zoom / 2));

function followAddress() {
  const query = new URLSearchParams(location.hash.slice(1));
  showLoss(showsLoss ? chosenLoss : report.losses?.find((loss) => loss.lost[0] === query.get("loss")));
  choose(nodes.find((node) => node.guid === query.get("node")));
}

const present = nodes.filter((node) => !node.isGone);
const switchCount = present.filter((node) => node.isSwitch).length;
document.title = `${report.passed ? "PASS" : "FAIL"} ${title} \u2013 Weft`;
Object.assign(byId("verdict"), { textContent: report.passed ? "PASS" : "FAIL", className: report.passed ? "" : "failed" });
byId("title").textContent = title;
byId("facts").textContent = [counted(switchCount, "switch"), counted(present.length - switchCount, "host"),
  counted(cables.filter((cable) => !cable.isGone).length, "cable")].join(", ");
showTables();
followAddress();
// The first drawing may have brought a scroll bar, which takes from the width.
redraw();
addEventListener("hashchange", followAddress);
addEventListener("resize", redraw);
