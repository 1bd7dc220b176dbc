// A filter for the top level of each dimension: a range for time, and a set for the others.

import { element, keyOf, labelOf, parts, split } from "./common.js";

const MAX_MEMBERS = 1000;
const SEARCHED_MEMBERS = 12;

// `change` takes the keys of the dimension's new cut, or null for none.
export async function filterFor(axis, cube, isOpen, change) {
  const level = axis.levels[0];
  const { data } = await cube.ask(`members/${encodeURIComponent(axis.name)}`, {
    level: level.name,
    pagesize: MAX_MEMBERS,
  });
  const members = data
    .map((member) => ({ key: keyOf(member[level.key]), label: labelOf(member, level) }))
    .filter(({ key }) => key !== null);
  const control = (axis.isTime ? range : checklist)(axis, members, change);
  const note = data.length === MAX_MEMBERS ? element("small", {}, `The first ${MAX_MEMBERS} are listed.`) : null;
  const labelled = (key) => members.find((member) => member.key === key)?.label ?? key;
  return {
    axis,
    node: element("details", { open: isOpen }, element("summary", {}, axis.label), control.nodes, note),
    show: (cuts) => control.show(cuts.map(parts).find((cut) => cut.axis === axis.name)?.keys),
    describe(keys) {
      const [ends, chosen] = [split(keys, "-"), split(keys, ";")];
      if (ends.length === 2) return ends.map((end) => (end ? labelled(end) : "…")).join(" – ");
      return chosen.length > 3 ? `${chosen.length} chosen` : chosen.map(labelled).join(", ");
    },
  };
}

function range(axis, members, change) {
  const options = () =>
    members.filter(({ key }) => key !== "__null__").map(({ key, label }) => element("option", { value: key }, label));
  const onchange = () => change(ends.some((end) => end.value) ? ends.map((end) => end.value).join("-") : null);
  const end = (name) =>
    element(
      "select",
      { ariaLabel: `${axis.label}: ${name}`, onchange },
      element("option", { value: "" }, name),
      options(),
    );
  const ends = [end("First"), end("Last")];
  const show = (keys) => ends.forEach((end, position) => (end.value = split(keys ?? "", "-").at(-position)));
  return { nodes: element("div", { className: "range" }, ends[0], "to", ends[1]), show };
}

function checklist(axis, members, change) {
  const onchange = () => {
    const chosen = boxes.filter((box) => box.checked).map((box) => box.value);
    change(chosen.length ? chosen.join(";") : null);
  };
  const boxes = members.map(({ key }) => element("input", { type: "checkbox", value: key, onchange }));
  const rows = members.map(({ label }, position) => element("label", {}, boxes[position], label));
  const oninput = ({ target }) =>
    rows.forEach((row) => (row.hidden = !row.textContent.toLowerCase().includes(target.value.toLowerCase())));
  const search = element("input", {
    type: "search",
    placeholder: "Search",
    ariaLabel: `Search ${axis.label}`,
    oninput,
  });
  const show = (keys) =>
    boxes.forEach((box) => (box.checked = keys !== undefined && split(keys, ";").includes(box.value)));
  return {
    nodes: [members.length > SEARCHED_MEMBERS ? search : null, element("div", { className: "members" }, rows)],
    show,
  };
}
