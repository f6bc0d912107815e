// The chosen event's fields and causes.
const MOST_CAUSES = 40;
const MOST_UNFOLDED = 3;

// Oldest first. Routine is left out, unless it is the ground of something else. This follows
// CauseGraph::AncestorsOf.
function ancestorsOf(target) {
  const isGround = new Map([[target.id, true]]);
  const found = [];
  for (let index = events.indexOf(target); index >= 0; --index) {
    const event = events[index];
    if (!isGround.has(event.id)) continue;
    if (!isGround.has(event.cause)) isGround.set(event.cause, false);
    if (event.kind === "mishap" && event.qpn > 0 && target.qpn > 0 && event.qpn !== target.qpn) continue;
    for (const ground of event.grounds) isGround.set(ground, true);
    if (isGround.get(event.id) || event.kind === "mishap") isGround.set(event.sent, true);
    if ((isGround.get(event.id) || !event.routine) && event.what !== "") {
      found.push({event, seconds: event.seconds, where: event.where, what: event.what,
                  isEssential: event.kind === "statement" || (isGround.get(event.id) && event.kind !== "mishap")});
    }
  }
  return found.reverse();
}

// Keeps the first and the last of lines that read the same, as traces/analysis/chain.cc does.
function foldRepeats(lines) {
  const textOf = (line) => `${line.where} ${line.what}`;
  const tallies = new Map(lines.map((line) => [textOf(line), {all: 0, seen: 0}]));
  for (const line of lines) ++tallies.get(textOf(line)).all;
  const folded = [];
  let hidden = 0;
  for (const line of lines) {
    const tally = tallies.get(textOf(line));
    const isLast = ++tally.seen === tally.all;
    if (tally.all > MOST_UNFOLDED && tally.seen > 1 && !isLast) {
      if (hidden++ === 0) folded.push({seconds: line.seconds, where: "..."});
      folded.at(-1).what = hidden === 1 ? "1 line as above" : `${hidden} lines as above, until ${formatTime(line)}`;
      continue;
    }
    hidden = 0;
    folded.push(tally.all > MOST_UNFOLDED && isLast ? {...line, what: `${line.what}  (${tally.all} times in all)`} : line);
  }
  return folded;
}

function leaveOutLesserSteps(lines) {
  const leftOut = lines.length - MOST_CAUSES;
  if (leftOut <= 0) return lines;
  let excess = leftOut;
  const kept = lines.filter((line) => line.isEssential || excess-- <= 0).slice(-MOST_CAUSES);
  return [{seconds: lines[0].seconds, where: "...", what: `${leftOut} lesser steps are left out`}, ...kept];
}

// The failure has the very chain that `weft run` printed.
function chainOf(event) {
  if (event !== failure || run.why.length === 0) return leaveOutLesserSteps(foldRepeats(ancestorsOf(event)));
  return run.why.map(([id, ns, where, what]) => ({event: eventById.get(id), seconds: secondsOf(ns), where, what}));
}

function showCauses(chain) {
  const hadFocus = byId("causes").contains(document.activeElement);
  byId("causes").replaceChildren(...chain.map((line) => {
    const label = element(line.event ? "button" : "span", line.event?.kind ?? "routine", `${line.where}  ${line.what}`);
    label.prepend(element("span", "time", `${formatTime(line)} `));
    if (line.event) label.onclick = () => visit(line.event);
    const item = element("li");
    item.append(label);
    return item;
  }));
  if (hadFocus) [...byId("causes").querySelectorAll("button")].at(-1)?.focus();
}

function showFields(event) {
  const fields = (eventById.get(event.sent) ?? event).fields;
  byId("fields-note").textContent = fields.length > 0 ? `${fields.length} fields follow; all others are 0.` : "";
  byId("fields").replaceChildren(...fields.map((word) => {
    const [name, ...value] = run.words[word].split("=");
    const row = element("tr");
    row.append(element("th", "", name), element("td", "", value.join("=")));
    return row;
  }));
}

function choose(event) {
  const chain = chainOf(event);
  ladder.chosen = event;
  ladder.ancestors = new Set(chain.map((line) => line.event));
  byId("chosen").textContent = `#${event.id} ${formatTime(event)} ${event.where}  ${event.what}`;
  showFields(event);
  showCauses(chain);
  drawTopology(event);
  scrollToEvent(event);
}


// As at the opening of a page whose run has passed.
function chooseNothing() {
  ladder.chosen = null;
  ladder.ancestors = new Set();
  byId("chosen").textContent = "Click an event.";
  showFields({fields: []});
  showCauses([]);
  if (events.length > 0) drawTopology(events.at(-1));
  drawRows();
}
