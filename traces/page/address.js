// The page's address holds the chosen event and the filters, so that a link can be shared and Back
// works.
const filterInputs = [...byId("filters").querySelectorAll("input")];

function currentAddress() {
  const parts = new URLSearchParams();
  if (ladder.chosen) parts.set("event", ladder.chosen.id);
  for (const input of filterInputs) {
    if (input.type !== "checkbox" && input.value !== "") parts.set(input.id, input.value);
    if (input.type === "checkbox" && input.checked !== input.defaultChecked) parts.set(input.id, Number(input.checked));
  }
  return `#${parts}`;
}

// A click is a step that Back undoes. Typing and the arrow keys only keep the address up to date.
function visit(event) {
  choose(event);
  if (currentAddress() !== location.hash) history.pushState(null, "", currentAddress());
}

function updateAddress() {
  history.replaceState(null, "", currentAddress());
}

function followAddress() {
  const parts = new URLSearchParams(location.hash.slice(1));
  for (const input of filterInputs) {
    if (input.type !== "checkbox") input.value = parts.get(input.id) ?? "";
    else input.checked = parts.has(input.id) ? parts.get(input.id) === "1" : input.defaultChecked;
  }
  filterEvents();
  const event = eventById.get(Number(parts.get("event"))) ?? failure;
  event ? choose(event) : chooseNothing();
}

