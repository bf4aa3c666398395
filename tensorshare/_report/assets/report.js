"use strict";
// Every string from the report enters the page as a text node, never as markup.
const report = JSON.parse(document.getElementById("report").textContent);
const byId = (id) => document.getElementById(id);
const MAX_PATH = 28;
const PAGE = { findings: 50, suspects: 5, maps: 20, rows: 200, lines: 400 };

function make(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

// Code may wrap after punctuation, so that a narrow screen has no need to split a name.
const breakable = (text = "") => text.split(/(?<=[.,([=/])(?![\s\d])/).flatMap((part, i) => (i ? [make("wbr", {}), part] : part));
const code = (text) => make("code", {}, breakable(text));
const aside = (text) => make("div", { class: "aside" }, text);
const prose = (text) => text.split("`").map((part, i) => (i % 2 ? code(part) : part));
const verdict = (word) => make("span", { class: word }, word);
const fill = (section, ...nodes) => byId(section).lastElementChild.replaceChildren(...nodes);

const followed = []; // the links into the source, for Back to return to

// A long path loses its first folders, so that the columns beside it stay in view.
function shortened(path) {
  const text = path.split("-packages/").pop();
  if (text.length <= MAX_PATH) return text;
  const end = text.slice(1 - MAX_PATH);
  return `…${end.slice(Math.max(end.indexOf("/"), 0))}`;
}

function link({ file, line }) {
  const text = `${shortened(file)}:${line}`;
  if (!Object.hasOwn(report.sources, file)) return make("span", { class: "place", title: file }, breakable(text));
  const onclick = (event) => {
    event.preventDefault();
    const from = followed.push(event.currentTarget) - 1;
    history.replaceState({ ...history.state, scroll: scrollY, from }, "");
    history.pushState({ file, line }, "", "#source");
    showSource(file, line);
  };
  return make("a", { class: "place", href: "#source", title: file, onclick }, breakable(text));
}

// A page at a time keeps a large report quick to open.
function paged(holder, items, size, build, total = items.length) {
  let shown = 0;
  const more = make("button", { type: "button", class: "more" });
  more.onclick = (event) => {
    const added = items.slice(shown, (shown += size)).map(build);
    holder.append(...added);
    if (event) {
      added[0].tabIndex = -1;
      added[0].focus({ preventScroll: true });
    }
    more.textContent = `Show more (${(items.length - shown).toLocaleString("en")} left)`;
    more.hidden = shown >= items.length;
  };
  more.onclick();
  if (items.length) return more;
  return aside(total ? `The filter hides all ${total.toLocaleString("en")}.` : "None.");
}

const searchable = new WeakMap();
const strings = (value) =>
  typeof value === "string" ? value : Object.values(value ?? {}).map(strings).join(" ");

const placesIn = (item) =>
  [item, ...(item.locations ?? []), ...(item.views ?? []), ...(item.writes ?? [])]
    .flatMap((place) => [place, ...(place.stack ?? []), ...(place.called_from ?? [])])
    .filter((place) => place.file);

// `train.py` and `train.py:32` name a place, and so match neither pretrain.py nor line 320.
function testFor(word) {
  const [, file, line] = word.match(/^(.+\.(?:py|ipynb))(?::(\d*))?$/) ?? [];
  if (!file) return (item) => searchable.get(item).includes(word);
  const isThere = (place) => {
    const [first, last] = place.statement ?? [place.line, place.line];
    const inFile = `/${place.file.toLowerCase().replace(/\[cell \d+\]$/, "")}`.endsWith(`/${file.replace(/^\//, "")}`);
    return inFile && (!line || (first <= line && line <= last));
  };
  return (item) => placesIn(item).some(isThere);
}

function matching(items) {
  const tests = byId("filter").value.toLowerCase().split(/\s+/).filter(Boolean).map(testFor);
  return items.filter((item) => {
    if (tests.length && !searchable.has(item)) {
      const places = placesIn(item).map((place) => `${place.file}:${place.line}`);
      searchable.set(item, `${strings(item)} ${places.join(" ")}`.toLowerCase());
    }
    return tests.every((test) => test(item));
  });
}

const step = (label, ...cells) => make("tr", {}, make("th", { scope: "row" }, label), ...cells);
const wide = (...content) => make("td", { colspan: 2 }, ...content);

function placeStep(place) {
  const callers = (place.stack ?? []).map((c) => aside(["called from ", link(c), ` in ${c.function}`]));
  const often = place.count > 1 && aside(`${place.count.toLocaleString("en")} times`);
  const told = make("td", {}, code(place.code), often, place.note && aside(prose(place.note)), callers);
  return step(place.role, make("td", {}, link(place)), told);
}

function story(finding) {
  const label = make("a", { class: "label", href: `#rule-${finding.rule}` }, finding.label);
  const remarks = finding.remarks.map(([name, text]) => step(name, wide(prose(text))));
  const fix = code([...finding.imports, finding.fix].join("\n"));
  return make(
    "article",
    { class: finding.severity },
    make("h3", {}, label, " ", prose(finding.message)),
    make("table", {}, finding.locations.map(placeStep), remarks, step("fix", wide(fix))),
    finding.diff && make("pre", {}, finding.diff),
  );
}

function watch(one) {
  const steps = make("table", {}, one.locations.map(placeStep));
  return make("article", {}, make("h3", {}, "watch ", link(one)), steps, one.note && aside(one.note));
}

function stalled(group) {
  const names = step("names", wide(code(group.names.join(", "))));
  return make("article", {}, make("h3", {}, group.title), make("table", {}, names, group.locations.map(placeStep)));
}

function training(table) {
  const head = (...content) => make("th", { scope: "col" }, ...content);
  const cell = (word) => make("td", { class: word }, word === "none" ? "–" : word);
  const row = (one) => make("tr", {}, make("th", { scope: "row" }, code(one.name)), one.gradients.map(cell), cell(one.moved));
  const heads = make("tr", {}, head("module"), table.losses.map((loss) => head(link(loss))), head("moved"));
  const grid = make("table", { class: "grid" }, make("thead", {}, heads), make("tbody", {}, table.modules.map(row)));
  const places = make("table", {}, [...table.locations, ...table.losses].map(placeStep));
  return make("div", {}, make("article", {}, make("h3", {}, table.title), places), grid);
}

function mutation(row) {
  return make("p", {}, link(row), " ", code(row.expression), " changed its argument ", code(row.argument), ` (count ${row.times})`);
}

function inside(row) {
  const why = [row.what, row.cause && [": ", prose(row.cause)]].flat(2);
  const fix = row.fix && aside(prose(`fix: ${row.fix}`));
  return make("article", {}, make("h3", {}, row.size, " at ", link(row), " ", code(row.expression)), make("div", {}, why), fix);
}

function effect(row) {
  const where = row.line ? link(row) : make("span", { class: "place", title: row.file }, breakable(shortened(row.file)));
  const name = make("th", { scope: "row" }, code(row.function), aside(where));
  return make("tr", { class: row.is_leading ? "leading" : "" }, name, make("td", {}, prose(row.told), aside(row.group)));
}

function showEffects() {
  const body = make("tbody", {});
  fill("effects", make("table", {}, body), paged(body, matching(report.effects), PAGE.rows, effect, report.effects.length));
}

function neverRun(group) {
  return make("p", {}, make("span", { class: "place" }, breakable(group.file)), ": ", code(group.names.join(", ")));
}

function showList(name, size, build) {
  const holder = make("div", {});
  fill(name, holder, paged(holder, matching(report[name]), size, build, report[name].length));
}

function showFindings() {
  showList("findings", PAGE.findings, story);
  showList("mutations", PAGE.rows, mutation);
  showList("inside", PAGE.maps, inside);
  showList("suspects", PAGE.suspects, story);
  showList("silenced", PAGE.suspects, story);
  showList("watches", PAGE.findings, watch);
  showList("parameters", PAGE.findings, stalled);
  showList("training", PAGE.findings, training);
  showList("not_run", PAGE.findings, neverRun);
  showEffects();
}

function showRun() {
  const { ending, bisection } = report;
  const failed = ending?.exit_code;
  const where = ending?.location && make("table", {}, placeStep(ending.location));
  byId("run").append(
    report.unfinished && make("article", { class: "error", role: "alert" }, make("h3", {}, "Unfinished"), report.unfinished),
    make(failed ? "article" : "p", { class: failed ? "error" : "aside" }, report.run, where),
    bisection?.diff ? make("pre", {}, bisection.diff) : "",
    ...(bisection?.ruled_out ?? []).map((change) => aside(["ruled out: ", code(change)])),
  );
}

function map(allocation) {
  return make("article", {}, drawing(allocation), allocation.beside ? drawing(allocation.beside) : []);
}

function drawing(allocation) {
  const share = (bytes) => `${(100 * bytes) / (allocation.bytes || 1)}%`;
  const band = (view, written) => {
    const bars = view.runs.map(([start, length]) =>
      make("i", { style: `left:${share(start)};width:${share(length)}` }),
    );
    const kinds = `track${written ? " written" : ""}${view.coarse ? " coarse" : ""}${view.exact === false ? " within" : ""}`;
    const about = `${written ? "wrote" : "view of"} ${view.about}`;
    return make(
      "div",
      { class: "band" },
      make("div", {}, link(view), " ", code(view.expression), make("small", {}, about), make("small", {}, prose(view.relation ?? ""))),
      make("div", { class: kinds, role: "img", "aria-label": about }, bars),
    );
  };
  const size = `${allocation.bytes.toLocaleString("en")} bytes`;
  const title = allocation.title ? `${allocation.title}: ${size}, at ` : `${size}, first seen at `;
  return make(
    "div",
    { class: "drawing" },
    make("h3", {}, title, link(allocation), " ", code(allocation.expression)),
    allocation.views.map((view) => band(view, false)),
    allocation.writes.map((write) => band(write, true)),
    allocation.left_out > 0 && aside(`${allocation.left_out.toLocaleString("en")} more views or writes are left out.`),
  );
}

function showMaps() {
  const holder = make("div", {});
  const writtenFirst = (a, b) => !!b.harmed - !!a.harmed || Math.sign(b.writes.length) - Math.sign(a.writes.length);
  const maps = matching(report.allocations).sort(writtenFirst);
  const rest = report.maps_left_out.toLocaleString("en");
  const leftOut = report.maps_left_out ? aside(`Shared allocations from ${rest} more places are left out.`) : "";
  fill("maps", holder, paged(holder, maps, PAGE.maps, map, report.allocations.length), leftOut);
}

const COLUMNS = {
  where: [null, (row) => [link(row.called_from?.[0] ?? row), row.called_from && aside(["in ", link(row)])]],
  conversion: ["expression", (row) => code(row.expression)],
  source: ["source", (row) => code(row.source)],
  memory: ["memory", (row) => verdict(row.memory)],
  gradient: ["gradient", (row) => verdict(row.gradient)],
  count: ["count", (row) => row.times],
  bytes: ["bytes_copied", (row) => row.copied],
  why: ["reason", (row) => row.reason],
};
const CHOICES = { "in-file": "file", memory: "memory", gradient: "gradient" };
const isNumber = (name) => name === "count" || name === "bytes";
let order = { name: "where", descending: false };

function heading(name) {
  const onclick = () => {
    order = { name, descending: order.name === name ? !order.descending : isNumber(name) };
    showConversions();
    byId(`by-${name}`).focus();
  };
  const sort = order.name !== name ? "none" : order.descending ? "descending" : "ascending";
  const button = make("button", { type: "button", id: `by-${name}`, onclick }, name);
  return make("th", { scope: "col", "aria-sort": sort, class: isNumber(name) ? "number" : "" }, button);
}

function showConversions() {
  const chosen = (row) => Object.entries(CHOICES).every(([id, key]) => [row[key], ""].includes(byId(id).value));
  const rows = matching(report.conversions).filter(chosen);
  byId("count").textContent = `${rows.length.toLocaleString("en")} of ${report.conversions.length.toLocaleString("en")} rows.`;
  const [key] = COLUMNS[order.name];
  if (key) rows.sort((a, b) => (a[key] > b[key]) - (a[key] < b[key]));
  if (order.descending) rows.reverse();
  const names = Object.keys(COLUMNS);
  const cell = (row, name) => make("td", { class: isNumber(name) ? "number" : "", "data-name": name }, COLUMNS[name][1](row));
  const body = make("tbody", {});
  const head = make("thead", {}, make("tr", {}, names.map(heading)));
  const build = (row) => make("tr", {}, names.map((name) => cell(row, name)));
  const more = paged(body, rows, PAGE.rows, build, report.conversions.length);
  fill("conversions", make("table", { class: "rows" }, head, body), more);
}

function remarks(file) {
  const byLine = new Map();
  const add = (place, build) => {
    if (place.file === file) byLine.set(place.line, [...(byLine.get(place.line) ?? []), build]);
  };
  const end = report.ending?.location;
  if (end) {
    const text = report.ending.exception ? `raised ${report.ending.exception}` : `stopped by ${report.ending.signal}`;
    add(end, () => make("div", { class: "label error" }, text));
  }
  for (const finding of report.findings) {
    for (const place of finding.locations) {
      const text = `${finding.label}: ${place.role}`;
      add(place, () => make("div", { class: `label ${finding.severity}` }, text));
    }
  }
  for (const row of report.conversions) {
    add(row.called_from?.[0].file === file ? row.called_from[0] : row, () => make("div", { title: row.expression }, verdict(row.memory), ", ", verdict(row.gradient), `: ${row.reason}`));
  }
  return byLine;
}

function showSource(file, wanted, from = Math.max((wanted ?? 0) - PAGE.lines / 2, 0)) {
  byId("file").value = file;
  const lines = report.sources[file].replace(/\n$/, "").split("\n");
  const beside = remarks(file);
  const line = ([index, text]) => {
    const said = beside.get(index + 1) ?? [];
    return make(
      "tr",
      index + 1 === wanted ? { class: "current", tabindex: -1 } : { class: said.length ? "told" : "" },
      make("th", { scope: "row" }, index + 1),
      make("td", {}, breakable(text)),
      make("td", {}, said.map((build) => build())),
    );
  };
  const table = make("table", { class: "listing" });
  const onclick = () => showSource(file, 1, 0);
  const start = from ? make("button", { type: "button", class: "more", onclick }, "Show from line 1") : "";
  fill("source", start, table, paged(table, [...lines.entries()].slice(from), PAGE.lines, line));
  table.querySelector(".current")?.focus();
}

// The section being read, and how far down the screen it began.
function readingPlace(top) {
  const sections = [...document.querySelectorAll("section:not([hidden])")];
  const line = Math.max(top, 0) + innerHeight / 4;
  const section = scrollY > 0 && sections.find((one) => one.getBoundingClientRect().bottom > line);
  return { section, top: section && section.getBoundingClientRect().top };
}

// The sections above grow and shrink, and the one being read stays where it is. A filter that
// empties the page moves it too, so the place is taken anew only after the reader has scrolled.
let place;
function showFiltered() {
  const top = document.querySelector("header").getBoundingClientRect().bottom;
  if (place?.scroll !== scrollY) place = { ...readingPlace(top), filters: filters.shown };
  filters.shown = filters.chosen();
  showFindings();
  showMaps();
  showConversions();
  const wanted = place.filters === filters.shown ? place.top : Math.max(place.top, top);
  if (place.section) scrollBy(0, place.section.getBoundingClientRect().top - wanted);
  place.scroll = scrollY;
}

const filters = {
  chosen: () => JSON.stringify(["filter", ...Object.keys(CHOICES)].map((id) => byId(id).value)),
  shown: undefined,
};

function setTheme(dark) {
  document.documentElement.classList.toggle("dark", dark);
  byId("theme").setAttribute("aria-pressed", dark);
}

function showSection(name, isShown) {
  for (const node of document.querySelectorAll(`#${name}, nav a[href="#${name}"]`)) node.hidden = !isShown;
}

function offer(select, values) {
  for (const value of new Set(values)) byId(select).append(make("option", { value }, value));
}

byId("summary").textContent = report.summary;
byId("notes").append(...report.notes.map((note) => make("li", {}, prose(note))));
for (const [id, key] of Object.entries(CHOICES)) {
  offer(id, report.conversions.map((row) => row[key]));
  byId(id).onchange = showFiltered;
}
for (const name of ["mutations", "inside", "suspects", "silenced", "watches", "parameters", "training", "not_run"]) {
  showSection(name, report[name].length);
}
showSection("effects", report.is_an_audit);
for (const name of ["maps", "conversions"]) showSection(name, report.has_tables);
if (report.retry) byId("retry").append("To see if they matter: ", code(report.retry));
for (const [name, description] of Object.entries(report.rules)) {
  byId("rules").append(make("dt", { id: `rule-${name}` }, name), make("dd", {}, prose(description)));
}
onpopstate = ({ state }) => {
  if (state?.file) showSource(state.file, state.line);
  if (state?.scroll !== undefined) scrollTo(0, state.scroll);
  setTimeout(() => followed[state?.from]?.focus({ preventScroll: true })); // after the browser's own
};
onpageshow = showFiltered; // a browser may have put the controls back as they were
offer("file", Object.keys(report.sources));
byId("file").onchange = () => showSource(byId("file").value);
byId("filter").oninput = showFiltered;
byId("theme").onclick = () => setTheme(!document.documentElement.classList.contains("dark"));
document.onkeydown = (event) => {
  if (event.key === "/" && event.target !== byId("filter")) {
    event.preventDefault();
    byId("filter").focus({ preventScroll: byId("filter").getBoundingClientRect().top >= 0 });
  }
};
setTheme(matchMedia("(prefers-color-scheme: dark)").matches);
showRun();
showFiltered();
const crashedIn = report.ending?.location?.file;
if (Object.hasOwn(report.sources, crashedIn)) byId("file").value = crashedIn;
if (byId("file").value) showSource(byId("file").value);
