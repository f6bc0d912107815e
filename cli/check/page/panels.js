// The text beside and below the picture.

const MOST_ROWS = 500;
const linkTo = (text, onclick) => element("button", { type: "button", className: "link", onclick }, text);
const linkToPart = (name) => nodeNamed(name) ? linkTo(name, () => chooseAndShow(nodeNamed(name))) : name;
const listOf = (items) => element("ul", {}, items.map((item) => element("li", {}, item)));

function tableOf(headings, rows) {
  const isNumber = (content) => typeof content !== "object" && /^[\d.]+( s)?$/.test(content);
  const classes = headings.map((_, column) => rows.some((row) => isNumber(row[column])) ? "number" : "");
  const cell = (tag, content, column) => element(tag, { className: classes[column] },
    typeof content === "number" ? content.toLocaleString("en") : content);
  const line = (tag, contents) => element("tr", {}, contents.map((content, column) => cell(tag, content, column)));
  return element("table", {}, element("thead", {}, line("th", headings)),
    element("tbody", {}, rows.map((row) => line("td", row))));
}

function tipOfNode(node) {
  const second = node.description !== node.label ? node.description : node.home ? `on ${node.home.label}` : "";
  return `${node.label}\n${second}`.trim();
}

function tipOfBundle(bundle) {
  const lines = bundle.cables.slice(0, 8).map(({ ends: [a, b], rate }) =>
    `${a.name} to ${b.name}, ${rate}` + (a.load === undefined ? "" : `, ${a.load} and ${b.load} routes`));
  return [...lines, ...(bundle.cables.length > 8 ? [`and ${bundle.cables.length - 8} more`] : [])].join("\n");
}

function showDetails(node, marks) {
  if (!node) {
    byId("details").replaceChildren(element("h2", {}, "Node"), element("p", { className: "faint" },
      "Point at a node or a cable for its name. Click a node, or use the arrow keys in the picture, for its ports."));
    return;
  }
  const stateOf = (end) => isLostCable(end.cable, marks) ? "lost" : end.cable.rate + (end.cable.isSlow ? " slow" : "");
  const rows = node.ends.map((end) => [
    end.port, linkTo(end.far.name, () => chooseAndShow(end.far.node)), stateOf(end),
    ...(node.isSwitch ? [end.load ?? "", end.far.load ?? ""] : [])]);
  const notes = [
    node.description !== node.label && node.description,
    `${node.isSwitch ? "Switch" : "Host"} ${node.guid}`,
    marks.lost.has(node) && "It is lost.",
    marks.cutOff.has(node) && "It is cut off.",
    ...node.ends.map((end) => end.missedBy && `${counted(end.missedBy, "host")} cannot reach port ${end.port}.`),
  ].filter(Boolean);
  byId("details").replaceChildren(element("h3", {}, node.label), ...notes.map((note) => element("p", {}, note)),
    tableOf(["Port", "To", "Rate", ...(node.isSwitch ? ["Out", "In"] : [])], rows));
}

function section(heading, items, className = "") {
  if (items.length === 0) return [];
  const more = items.length > MOST_ROWS ? [`and ${items.length - MOST_ROWS} more`] : [];
  return [element("h2", { className }, heading), listOf([...items.slice(0, MOST_ROWS), ...more])];
}

const rerouted = (counts) => [
  counted(counts.rerouted_pairs, "pair") + " rerouted",
  ...counts.most_rerouted.map(({ port, pairs }) => [linkToPart(port), ` is in ${pairs} of them`])];
const figuresOf = ({ busiest_port: port, max_link_load: load, shift_bandwidth: share }) => [
  ...(port ? [[`Busiest link: ${counted(load, "route")} from `, linkToPart(port)]] : []),
  ...(share ? [`Shift bandwidth: ${share.toFixed(3)}`] : [])];

function lossFindings(loss) {
  return section("After the loss", [
    ...lostParts(loss).map(([name, far]) => ["Lost: ", linkToPart(name), far ? ` to ${far}` : ""]),
    `${counted(loss.unreachable_pairs, "pair")} unreachable`, ...figuresOf(loss),
    ...loss.loops.map((loop) => `Loop: ${loop}`),
    `Outage: ${loss.outage_seconds.toFixed(3)} s`, ...rerouted(loss),
    ...loss.cut_off.map((name) => [linkToPart(name), " is cut off"])],
    loss.unreachable_pairs > 0 || loss.loops.length > 0 ? "failed" : "");
}

function showFindings(loss) {
  const slow = cables.filter((cable) => cable.isSlow).map(({ ends: [a, b], rate }) =>
    [linkToPart(a.name), ` to ${b.name} runs at ${rate}`]);
  const single = report.single_points_of_failure.map(({ lost, hosts_cut_off: hosts }) =>
    [linkToPart(lost[0]), `${lost[1] ? ` to ${lost[1]}` : ""} would cut off ${counted(hosts, "host")}${lost[1] ? "" : " on other switches"}`]);
  const isSound = report.unreachable_pairs + report.unreachable_switch_pairs + report.forwarding_loops.length === 0 && !report.credit_loop;
  byId("findings").replaceChildren(...[
    loss ? lossFindings(loss) : [],
    section("The subnet is not up", report.problem ? [report.problem] : [], "failed"),
    section("Duplicate LIDs", report.duplicate_lids, "failed"),
    section(`Unreachable: ${counted(report.unreachable_pairs, "pair")} of hosts`, report.unreachable_examples, "failed"),
    section(`Unreachable: ${counted(report.unreachable_switch_pairs, "pair")} with a switch`, report.unreachable_switch_examples, "failed"),
    section("Forwarding loops", report.forwarding_loops, "failed"),
    section("Credit loops", report.credit_loops, "failed"),
    section(loss ? "Routes before the loss" : "Routes", [
      report.routing ? `By ${report.routing}, on ${counted(report.lanes, "lane")}` : "From the dump, judged on one lane",
      ...(isSound ? ["All pairs are reachable, with no loop"] : []), ...figuresOf(report),
      `Longest route: ${counted(report.max_hops, "cable")}`]),
    section("Slow links", slow),
    section("Single points of failure", single.length > 0 ? single : ["None but each host's cable and switch"]),
  ].flat());
}

// Each row marks its loss in the picture.
function lossTable() {
  const isOwnCable = (loss) => loss.cut_off.length === 1 && loss.lost.includes(loss.cut_off[0]) && loss.loops.length === 0;
  const others = report.losses.filter((loss) => !isOwnCable(loss));
  const shown = others.slice(0, MOST_ROWS);
  const table = tableOf(["Lost", "Unreachable", "Rerouted", "Link load", "Outage", "Loops"], shown.map((loss) => [
    linkTo(loss.lost.join(" to "), () => toggleLoss(loss)), loss.unreachable_pairs, loss.rerouted_pairs,
    loss.max_link_load, `${loss.outage_seconds.toFixed(3)} s`, loss.loops.length]));
  shown.forEach((loss, index) => { loss.row = table.tBodies[0].rows[index]; });
  const leftOut = [
    others.length < report.losses.length && `${counted(report.losses.length - others.length, "cable")} that cut off only their own host`,
    shown.length < others.length && `${others.length - shown.length} lesser losses`].filter(Boolean);
  return [element("h2", {}, "Every single failure, the worst first"),
    element("div", { className: "wide", id: "losses" }, table),
    element("p", { className: "faint" }, leftOut.length > 0 ? `Not listed: ${leftOut.join("; ")}.` : "")];
}

function engineTable() {
  const table = tableOf(["Engine", "Lanes", "Unreachable", "Credit loop", "Link load", "Shift bandwidth", "Longest route"],
    report.engines.map((row) => row.refusal ? [row.engine, row.refusal] : [
      row.engine, row.lanes, row.unreachable_pairs, row.credit_loop ? "yes" : "no", row.max_link_load,
      row.shift_bandwidth.toFixed(3), row.max_hops]));
  for (const { cells } of table.tBodies[0].rows) {
    if (cells.length === 2) Object.assign(cells[1], { colSpan: 6, className: "faint" });
  }
  return [element("h2", {}, "Engines"), element("div", { className: "wide", id: "engines" }, table)];
}

function changeLists() {
  const { rerouted_pairs: pairs, most_rerouted: _, ...kinds } = report.changes;
  const lists = Object.entries(kinds).flatMap(([kind, lines]) => section(kind.replace("_", " "), lines));
  return [...(lists.length > 0 ? lists : section("Changes", ["No node, cable, rate or LID has changed"])),
    ...(pairs === undefined ? [] : section("Routes changed", rerouted(report.changes)))];
}

function showTables() {
  byId("tables").replaceChildren(...(report.engines ? engineTable() : []),
    ...(report.changes ? changeLists() : []), ...(report.losses && !showsLoss ? lossTable() : []));
}
