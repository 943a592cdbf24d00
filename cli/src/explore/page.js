"use strict";

// A place is [file, line]. Each line of code has its own place, and then those of the calls that inlined it.
const { sources, kernels } = JSON.parse(document.getElementById("data").textContent);
const $ = (id) => document.getElementById(id);
const kernel = () => kernels[$("kernel").value];
const listing = (pane) => kernel().listings.find((it) => it.level === $(`${pane}-level`).value);

/** For each pane, a map from each element that can light up to the lines that it stands for. */
const shown = { source: new Map(), report: new Map(), left: new Map(), right: new Map(), graph: new Map() };
/** Whether a click holds the light where it is. */
let isHeld = false;

function offer(id, choices, wanted) {
  $(id).replaceChildren(...choices.map(([value, name]) => new Option(name, value)));
  const found = wanted.find((value) => choices.some(([known]) => known === value));
  if (found !== undefined) $(id).value = found;
}

function div(className, textContent) {
  return Object.assign(document.createElement("div"), { className, textContent });
}

function showNote(pane, text) {
  shown[pane].clear();
  $(pane).replaceChildren(div("note", text));
}

function showLines(pane, lines) {
  shown[pane] = new Map(lines.map((line) => [div("line", line.text), [line]]));
  $(pane).replaceChildren();
  for (const element of shown[pane].keys()) $(pane).append(element);
  return [...shown[pane].keys()];
}

function numbered(number) {
  return $("source").querySelector(`[data-number="${number}"]`);
}

function showSource() {
  const file = Number($("file").value);
  const lines = $("file").value === "" ? null : sources[file].lines;
  if (!lines) return showNote("source", "The source could not be read when this page was made.");
  // The page has only the functions that the code comes from.
  const kept = lines.flatMap((text, n) => (text === null ? [] : [{ text, places: [[file, n + 1]] }]));
  showLines("source", kept).forEach((element, n) => {
    const [[, number]] = kept[n].places;
    element.dataset.number = number;
    element.classList.toggle("resumed", n > 0 && lines[number - 2] === null);
  });
  for (const { text, places: [place] } of kernel().report ?? []) {
    const [count, element] = [parseInt(text), place?.[0] === file && numbered(place[1])];
    if (element) element.dataset.checks = `${count} bounds check${count === 1 ? "" : "s"}`;
  }
}

function showListing(pane) {
  if (listing(pane)) showLines(pane, listing(pane).lines);
  else showNote(pane, "The dump has no code.");
}

function svg(name, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...children);
  return element;
}

/** The blocks stand in the order of the code. Jumps forwards bend to the right, and jumps back to the left. */
function showGraph() {
  if (!listing("graph")) return showNote("graph", "The dump has no level with blocks.");
  const { lines, blocks } = listing("graph");
  const [left, right, height, pitch] = [46, 134, 20, 34];
  const top = (n) => 8 + n * pitch;
  const head = svg("path", { d: "M0 0L6 3L0 6z" });
  const arrow = { id: "arrow", markerWidth: 6, markerHeight: 6, refX: 6, refY: 3, orient: "auto", markerUnits: "userSpaceOnUse" };
  const picture = svg("svg", { width: 192, height: top(blocks.length) }, svg("marker", arrow, head));
  shown.graph.clear();
  blocks.forEach(({ name, start, end, next }, from) => {
    for (const to of next) {
      const isBack = to <= from;
      const [x, side] = isBack ? [left, -1] : [right, 1];
      const bend = x + side * Math.min(58, 16 + 10 * Math.log2(1 + Math.abs(to - from)));
      const [a, b] = [top(from) + 14, top(to) + 6];
      const d = to === from + 1 ? `M90 ${top(from) + height}V${top(to)}` : `M${x} ${a}C${bend} ${a} ${bend} ${b} ${x} ${b}`;
      picture.append(svg("path", { d, class: isBack ? "back" : "forward", "marker-end": "url(#arrow)" }));
    }
    const box = svg("rect", { x: left, y: top(from), width: right - left, height, rx: 4 });
    const label = svg("text", { x: 90, y: top(from) + 14 }, name.slice(-11) || `${end - start} line${end - start === 1 ? "" : "s"}`);
    const block = svg("g", {}, box, label);
    shown.graph.set(block, lines.slice(start, end));
    picture.append(block);
  });
  $("graph").replaceChildren(picture);
}

function showKernel() {
  const { label, home, listings, report } = kernel();
  document.title = `${label} in Trilby`;
  const lines = [...listings.flatMap((it) => it.lines), ...(report ?? [])];
  const files = new Set(lines.flatMap((line) => line.places.map(([file]) => file)));
  offer("file", [...files].map((file) => [file, sources[file].path]), [home?.[0]]);
  const levels = listings.map(({ level }) => [level, level]);
  const flows = listings.filter((it) => it.blocks.length).map(({ level }) => [level, `flow of ${level}`]);
  offer("left-level", levels, [$("left-level").value, "ssa"]);
  offer("right-level", levels, [$("right-level").value, "sass", "ptx", "lanes", listings.at(-1)?.level]);
  offer("graph-level", flows, [$("graph-level").value, "ssa"]);
  showSource();
  ["left", "right"].forEach(showListing);
  showGraph();
  if (report) showLines("report", report);
  else showNote("report", "The dump has no report, which lists the bounds checks that remain.");
  isHeld = false;
  if (home) reveal("source", numbered(home[1]));
}

function reveal(pane, element) {
  if (!element) return;
  const above = element.getBoundingClientRect().top - $(pane).getBoundingClientRect().top;
  $(pane).scrollTop += above - $(pane).clientHeight / 4;
}

function isInView(pane, element) {
  const [box, frame] = [element, $(pane)].map((it) => it.getBoundingClientRect());
  return box.top >= frame.top && box.bottom <= frame.bottom;
}

/** Lights what belongs to `lines`, which are pointed at in the pane `origin`. */
function light(origin, lines) {
  const own = new Set(lines.flatMap(({ places }) => places.slice(0, 1).map(String)));
  const calls = new Set(lines.flatMap(({ places }) => places.slice(1).map(String)));
  const isBlock = origin === "graph";
  const [first] = lines.find((line) => line.places.length)?.places ?? [];
  if (first && !lines.some(({ places }) => places.some(([file]) => String(file) === $("file").value))) {
    $("file").value = first[0];
    showSource();
  }
  for (const [pane, elements] of Object.entries(shown)) {
    // A listing's own graph goes by the lines themselves, and all else by their places.
    const isTwin = (isBlock || pane === "graph") && [origin, pane].every((it) => $(`${it}-level`)?.value === $("graph-level").value);
    const pointed = new Set(isTwin ? lines : []);
    const isOwn = (line) => (isTwin ? pointed.has(line) : own.has(String(line.places[0])));
    const isCalled = ({ places }) =>
      pane === "source" ? calls.has(String(places[0])) : !isTwin && places.some((place) => own.has(String(place)));
    const lit = [[], []];
    for (const [element, its] of elements) {
      const strength = its.some(isOwn) ? 0 : its.some(isCalled) ? 1 : undefined;
      element.classList.toggle("own", strength === 0);
      element.classList.toggle("called", strength === 1);
      lit[strength]?.push(element);
    }
    const best = lit.find((all) => all.length) ?? [];
    if (pane !== origin && !best.some((element) => isInView(pane, element))) reveal(pane, best[0]);
  }
}

for (const pane of Object.keys(shown)) {
  const linesAt = (event) => shown[pane].get(event.target.closest(".line, g"));
  $(pane).addEventListener("mouseover", (event) => !isHeld && linesAt(event) && light(pane, linesAt(event)));
  $(pane).addEventListener("click", (event) => {
    if (!linesAt(event)) return;
    isHeld = !(isHeld && event.target.closest(".own"));
    light(pane, linesAt(event));
  });
}
const redraw = { kernel: showKernel, file: showSource, "left-level": () => showListing("left"), "right-level": () => showListing("right"), "graph-level": showGraph };
for (const [id, show] of Object.entries(redraw)) {
  $(id).addEventListener("change", () => {
    isHeld = false;
    show();
  });
}
offer("kernel", kernels.map(({ label }, n) => [n, label]), []);
showKernel();
