// Browses a cube. The address holds the whole view, so that it can be shared and the back button works.

import { bars, cellTable, colourAt, factTable, treemap } from "./charts.js";
import { element, full, keyOf, labelOf, numberOf, parts, request, short, split, sum } from "./common.js";
import { filterFor } from "./filters.js";

const PAGE_SIZE = 60;
const MAX_PAGE_SIZE = 10000;
const ADDITIVE = ["sum", "count", "count_nonempty"];
const VIEWS = { treemap: "Treemap", bars: "Bars", facts: "Facts" };

const part = (id) => document.getElementById(id);
const toggle = (isPressed, onclick, ...children) =>
  element("button", { ariaPressed: String(isPressed), onclick }, ...children);

let cubes;
let opened = {};
let drawing = new AbortController();

// `trail` has a point cut for each click so far, and `filter` the other cuts.
function readView() {
  const given = Object.fromEntries(new URLSearchParams(location.search));
  const cuts = (text) => split(text ?? "", "|").filter(Boolean);
  return { ...given, trail: cuts(given.trail), filter: cuts(given.filter) };
}

function go(changes) {
  const entries = Object.entries({ ...readView(), rows: "", ...changes }).map(([name, value]) => [
    name,
    [value].flat().join("|"),
  ]);
  history.pushState(null, "", `?${new URLSearchParams(entries.filter(([, value]) => value))}`);
  draw();
}

// An axis is one hierarchy of a dimension, under the name that a cut gives it.
function axesOf(dimension) {
  return dimension.hierarchies.map((hierarchy, position) => ({
    name: position ? `${dimension.name}@${hierarchy.name}` : dimension.name,
    label: position ? `${dimension.label} (${hierarchy.label})` : dimension.label,
    isDefault: position === 0,
    isTime: dimension.role === "time",
    levels: hierarchy.levels.map((name) => dimension.levels.find((level) => level.name === name)),
  }));
}

async function open({ name, db }) {
  const ask = (path, parameters, signal) =>
    request(`cube/${encodeURIComponent(name)}/${path}`, { ...parameters, db }, signal);
  const model = await ask("model");
  const cube = { ask, model, axes: model.dimensions.flatMap(axesOf), labels: new Map() };
  const filter = (axis, position) =>
    filterFor(axis, cube, position < 4, (keys) => {
      const others = readView().filter.filter((cut) => parts(cut).axis !== axis.name);
      go({ filter: keys === null ? others : [...others, `${axis.name}:${keys}`] });
    });
  return { ...cube, filters: await Promise.all(cube.axes.filter((axis) => axis.isDefault).map(filter)) };
}

const depthOf = (cut) => split(parts(cut).keys, ",").length;
const depthIn = (axis, trail) => Math.max(0, ...trail.filter((cut) => parts(cut).axis === axis.name).map(depthOf));

// The axis to break down by: the one asked for while it has levels left, and then another, with time last.
function axisFor(cube, trail, wanted) {
  const left = cube.axes.filter((axis) => depthIn(axis, trail) < axis.levels.length);
  const defaults = left.filter((axis) => axis.isDefault);
  return {
    left,
    axis: left.find((axis) => axis.name === wanted) ?? defaults.find((axis) => !axis.isTime) ?? defaults[0],
  };
}

// A click has noted it, unless the address came from elsewhere.
async function crumbLabel(cube, cut) {
  const { axis, keys } = parts(cut);
  const level = cube.axes.find(({ name }) => name === axis)?.levels[depthOf(cut) - 1];
  if (level && !cube.labels.has(cut)) {
    const { data } = await cube.ask(`members/${encodeURIComponent(axis)}`, { cut, level: level.name, pagesize: 1 });
    if (data.length) cube.labels.set(cut, labelOf(data[0], level));
  }
  return cube.labels.get(cut) ?? keys;
}

function drawNavigation(cube, view, labels) {
  const crumb = (label, count) => {
    const onclick = () => go({ trail: view.trail.slice(0, count), by: parts(view.trail[count]).axis });
    return element("li", {}, element("button", { disabled: count === view.trail.length, onclick }, label));
  };
  part("trail").replaceChildren(...["All", ...labels].map(crumb));
  const chip = (cut) => {
    const filter = cube.filters.find(({ axis }) => axis.name === parts(cut).axis);
    const onclick = () => go({ filter: view.filter.filter((other) => other !== cut) });
    const text = filter ? `${filter.axis.label}: ${filter.describe(parts(cut).keys)}` : cut;
    return element("li", {}, element("button", { title: "Remove this filter", onclick }, text));
  };
  part("chips").replaceChildren(...view.filter.map(chip));
  if (part("filters").firstChild !== cube.filters[0]?.node)
    part("filters").replaceChildren(...cube.filters.map(({ node }) => node));
  cube.filters.forEach((filter) => filter.show(view.filter));
}

function itemsOf(cube, view, axis, levels, measure, { cells, summary }) {
  const total = numberOf(summary[measure.name]);
  const hasShares =
    ADDITIVE.includes(measure.function) && total > 0 && cells.every((cell) => numberOf(cell[measure.name]) >= 0);
  return cells.map((cell, position) => {
    const [keys, label, value] = [
      levels.map((level) => keyOf(cell[level.key])),
      labelOf(cell, levels.at(-1)),
      cell[measure.name],
    ];
    const cut = `${axis.name}:${keys.join(",")}`;
    const open = () => {
      cube.labels.set(cut, label);
      go({ trail: [...view.trail, cut], by: axis.name });
    };
    const [amount, colour] = [numberOf(value), colourAt(axis.isTime ? 0 : position)];
    return {
      cell,
      label,
      value,
      amount,
      colour,
      share: hasShares ? amount / total : null,
      open: keys.includes(null) ? null : open,
    };
  });
}

async function drawCube(cube, view, signal) {
  const { aggregates } = cube.model;
  const measure = aggregates.find(({ name }) => name === view.measure) ?? aggregates[0];
  const { left, axis } = axisFor(cube, view.trail, view.by);
  const showsFacts = !axis || view.view === "facts";
  const levels = showsFacts ? [] : axis.levels.slice(0, depthIn(axis, view.trail) + 1);
  const [cut, pagesize] = [
    [...view.trail, ...view.filter].join("|"),
    Math.min(Number(view.rows) || PAGE_SIZE, MAX_PAGE_SIZE),
  ];
  const breakdown = showsFacts
    ? {}
    : { drilldown: `${axis.name}:${levels.at(-1).name}`, order: axis.isTime ? "" : `${measure.name}:desc`, pagesize };
  const [answer, facts, labels] = await Promise.all([
    cube.ask("aggregate", { cut, ...breakdown }, signal),
    showsFacts ? cube.ask("facts", { cut, pagesize }, signal) : [],
    Promise.all(view.trail.map((cut) => crumbLabel(cube, cut))),
  ]);
  signal.throwIfAborted();

  const items = itemsOf(cube, view, axis, levels, measure, answer);
  // Areas can show only the parts of a whole.
  const hasAreas = items.some((item) => item.share !== null);
  const shown = showsFacts
    ? "facts"
    : hasAreas && (view.view ?? (axis.isTime ? "bars" : "treemap")) === "treemap"
      ? "treemap"
      : "bars";
  document.title = [cube.model.label, ...labels].join(" › ");
  part("title").textContent = cube.model.label;
  part("description").textContent = cube.model.description ?? "";
  part("browser").hidden = false;
  drawNavigation(cube, view, labels);
  const total = ({ name, label }) =>
    toggle(
      name === measure.name,
      () => go({ measure: name }),
      element("span", {}, label),
      element("strong", { title: full(answer.summary[name]) }, short(answer.summary[name])),
    );
  part("totals").replaceChildren(...aggregates.map(total));
  const tab = (other) =>
    toggle(other === axis && !showsFacts, () => go({ by: other.name, view: showsFacts ? "" : view.view }), other.label);
  part("dimensions").replaceChildren(...left.map(tab));
  part("views").replaceChildren(
    ...Object.entries(VIEWS).map(([name, label]) => toggle(name === shown, () => go({ view: name }), label)),
  );

  const hasMore = showsFacts ? facts.length === pagesize : answer.total_cell_count > items.length;
  const rest = hasMore ? numberOf(answer.summary[measure.name]) - sum(items.map((item) => item.amount)) : 0;
  const charts = {
    treemap: () =>
      treemap(
        items.filter((item) => item.amount > 0),
        rest,
        part("chart").clientWidth / Math.max(288, innerHeight / 2),
      ),
    bars: () => bars(items),
    facts: () => factTable(facts),
  };
  const count = items.length + facts.length;
  part("chart").replaceChildren(count ? charts[shown]() : element("p", {}, "No facts match."));
  const more =
    pagesize < MAX_PAGE_SIZE ? element("button", { onclick: () => go({ rows: 5 * pagesize }) }, "Show more") : "";
  const note = showsFacts ? `The first ${full(count)} facts.` : `${full(count)} of ${full(answer.total_cell_count)}.`;
  const fallback =
    view.view === "treemap" && shown === "bars" && count
      ? ["These values are not parts of a whole, so they are shown as bars. "]
      : [];
  part("note").replaceChildren(...fallback, ...(hasMore ? [note, more] : []));
  part("table").replaceChildren(...(items.length ? [cellTable(items, levels.at(-1), aggregates)] : []));
}

async function chooseCube(view) {
  cubes ??= await request("cubes");
  if (!cubes.length) throw new Error("There is no cube yet. Build one with: aggrow cube build MODEL.json --db DIR");
  const chosen = cubes.find(({ name, db }) => name === (view.cube ?? name) && db === (view.db ?? db));
  if (!chosen) throw new Error(`There is no cube '${view.cube}'.`);
  const hasOneDatabase = cubes.every(({ db }) => db === chosen.db);
  const onchange = ({ target }) => {
    const { name, db } = cubes[target.selectedIndex];
    go({ cube: name, db: hasOneDatabase ? "" : db, trail: "", filter: "", by: "", measure: "" });
  };
  const option = (cube) =>
    element("option", { selected: cube === chosen }, hasOneDatabase ? cube.label : `${cube.db}: ${cube.label}`);
  Object.assign(part("cubes"), { hidden: cubes.length < 2, onchange }).replaceChildren(...cubes.map(option));
  if (opened.chosen !== chosen) opened = { chosen, cube: open(chosen) };
  return opened.cube;
}

async function draw() {
  drawing.abort();
  const { signal } = (drawing = new AbortController());
  document.body.ariaBusy = "true";
  try {
    const view = readView();
    await drawCube(await chooseCube(view), view, signal);
    part("message").hidden = true;
  } catch (error) {
    if (signal.aborted) return;
    opened = {};
    part("message").replaceChildren(error.message, location.search ? element("a", { href: "." }, "Start again") : "");
    part("message").hidden = false;
  }
  document.body.ariaBusy = "false";
}

addEventListener("popstate", draw);
draw();
