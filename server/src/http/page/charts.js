// The ways to show cells. An item is {label, value, amount, share, colour, cell, open}.

import { element, full, numberOf, percent, short, sum, textOf } from "./common.js";

const COLOURS = [
  "#2f6f8f",
  "#b9593f",
  "#3f7f62",
  "#7a5a9c",
  "#a5741f",
  "#a8486c",
  "#2c7f86",
  "#5566a8",
  "#6f7a2e",
  "#85624d",
  "#566573",
  "#98508f",
];

export const colourAt = (position) => COLOURS[position % COLOURS.length];

const caption = (item) => (item.share === null ? short(item.value) : `${short(item.value)} · ${percent(item.share)}`);

const button = (item, className, style, ...children) =>
  element(
    "button",
    { className, style, title: `${item.label}: ${full(item.value)}`, disabled: !item.open, onclick: item.open },
    ...children,
  );

// Lays out falling areas in rows along the shorter side, each as long as that keeps its tiles nearer to squares.
function squarify(amounts, width, height) {
  const scale = (width * height) / sum(amounts);
  const areas = amounts.map((amount) => amount * scale);
  const boxes = [];
  let [x, y] = [0, 0];
  while (boxes.length < areas.length) {
    const [start, isColumn] = [boxes.length, width - x >= height - y];
    const side = isColumn ? height - y : width - x;
    const worst = (end, total) =>
      Math.max((side ** 2 * areas[start]) / total ** 2, total ** 2 / (side ** 2 * areas[end - 1]));
    let [end, total] = [start + 1, areas[start]];
    while (end < areas.length && worst(end + 1, total + areas[end]) <= worst(end, total)) total += areas[end++];
    const depth = total / side;
    let along = 0;
    for (const length of areas.slice(start, end).map((area) => area / depth)) {
      boxes.push(isColumn ? [x, y + along, depth, length] : [x + along, y, length, depth]);
      along += length;
    }
    if (isColumn) x += depth;
    else y += depth;
  }
  return boxes;
}

// The items must all be positive. `rest` is the amount of the cells that are not among them.
export function treemap(items, rest, aspect) {
  const others = { label: "All others", value: rest, amount: rest, share: null, colour: "#7b8389" };
  const tiles = items.toSorted((a, b) => b.amount - a.amount);
  const amounts = tiles.map((item) => item.amount);
  const edge = rest > 0 ? aspect / (1 + rest / sum(amounts)) : aspect;
  const boxes = squarify(amounts, edge, 1);
  if (rest > 0) {
    tiles.push(others);
    boxes.push([edge, 0, aspect - edge, 1]);
  }
  const tile = ([x, y, width, height], position) => {
    const item = tiles[position];
    const [left, top, across, down] = [x / aspect, y, width / aspect, height].map((part) => `${100 * part}%`);
    const style = { left, top, width: across, height: down, background: item.colour };
    return button(item, "tile", style, element("b", {}, item.label), element("span", {}, caption(item)));
  };
  return element("div", { className: "treemap" }, boxes.map(tile));
}

export function bars(items) {
  const amounts = items.map((item) => (Number.isFinite(item.amount) ? item.amount : 0));
  const low = Math.min(0, ...amounts);
  const span = Math.max(0, ...amounts) - low || 1;
  const bar = (item, position) => {
    const [marginLeft, width] = [Math.min(0, amounts[position]) - low, Math.abs(amounts[position])].map(
      (part) => `${(100 * part) / span}%`,
    );
    const fill = element("i", { style: { marginLeft, width, background: item.colour } });
    return button(item, "bar", {}, element("b", {}, item.label), fill, element("span", {}, caption(item)));
  };
  return element("div", { className: "bars" }, items.map(bar));
}

// A column is {heading, isNumber, show}.
function table(columns, rows) {
  const cell = (tag, column, content) => element(tag, { className: column.isNumber ? "number" : "" }, content);
  const head = element(
    "thead",
    {},
    element(
      "tr",
      {},
      columns.map((column) => cell("th", column, column.heading)),
    ),
  );
  const line = (row) =>
    element(
      "tr",
      {},
      columns.map((column) => cell("td", column, column.show(row))),
    );
  return element("table", {}, head, element("tbody", {}, rows.map(line)));
}

export function cellTable(items, level, aggregates) {
  const name = (item) => [
    element("i", { style: { background: item.colour } }),
    element("button", { disabled: !item.open, onclick: item.open }, item.label),
  ];
  const figure = (aggregate) => ({
    heading: aggregate.label,
    isNumber: true,
    show: (item) => full(item.cell[aggregate.name]),
  });
  const share = items.some((item) => item.share !== null)
    ? [{ heading: "Share", isNumber: true, show: (item) => percent(item.share) }]
    : [];
  return table([{ heading: level.label, show: name }, ...aggregates.map(figure), ...share], items);
}

function leaves(value, path) {
  const isDocument = value?.constructor === Object && !Object.keys(value)[0]?.startsWith("$");
  return isDocument
    ? Object.entries(value).flatMap(([name, inner]) => leaves(inner, [...path, name]))
    : [[path.join("."), value]];
}

export function factTable(facts) {
  const rows = facts.map((fact) => new Map(leaves(fact, [])));
  const column = (path) => ({
    heading: path,
    isNumber: rows.some((row) => !Number.isNaN(numberOf(row.get(path)))),
    show: (row) => (row.has(path) ? textOf(row.get(path)) : ""),
  });
  return element(
    "div",
    { className: "facts" },
    table([...new Set(rows.flatMap((row) => [...row.keys()]))].map(column), rows),
  );
}
