// The chosen event's fields and causes.
const MOST_CAUSES = 40;

// Oldest first. Routine is left out, unless it is the ground of something else.
function ancestorsOf(target) {
  const isGround = new Map([[target.id, true]]);
  const found = [];
  for (let index = events.indexOf(target); index >= 0; --index) {
    const event = events[index];
    if (!isGround.has(event.id)) continue;
    if (!isGround.has(event.cause)) isGround.set(event.cause, false);
    for (const ground of event.grounds) isGround.set(ground, true);
    if (isGround.get(event.id) || event.kind === "mishap") isGround.set(event.sent, true);
    if ((isGround.get(event.id) || !event.routine) && event.what !== "") found.push(event);
  }
  return found.reverse();
}

function showCauses(ancestors) {
  const repeats = new Map();
  for (const event of ancestors) {
    const text = `${event.where}  ${event.what}`;
    if (!repeats.has(text)) repeats.set(text, []);
    repeats.get(text).push(event);
  }
  const items = [...repeats].slice(-MOST_CAUSES).map(([text, [first, ...more]]) => {
    const item = element("li", first.kind, more.length > 0 ? `${text} (${more.length + 1} times)` : text);
    item.prepend(element("span", "time", `${formatTime(first)} `));
    item.onclick = () => choose(first);
    return item;
  });
  if (repeats.size > MOST_CAUSES) {
    items.unshift(element("li", "routine", `${repeats.size - MOST_CAUSES} earlier steps are left out`));
  }
  byId("causes").replaceChildren(...items);
}

function showFields(event) {
  const fields = (eventById.get(event.sent) ?? event).fields;
  byId("fields").replaceChildren(...fields.map((word) => {
    const [name, ...value] = run.words[word].split("=");
    const row = element("tr");
    row.append(element("th", "", name), element("td", "", value.join("=")));
    return row;
  }));
}

function choose(event) {
  const ancestors = ancestorsOf(event);
  ladder.chosen = event;
  ladder.ancestors = new Set(ancestors);
  byId("chosen").textContent = `#${event.id} ${formatTime(event)} ${event.where}  ${event.what}`;
  showFields(event);
  showCauses(ancestors);
  drawTopology(event);
  scrollToEvent(event);
}

