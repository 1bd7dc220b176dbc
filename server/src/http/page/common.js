// Elements, numbers and cuts. Whatever comes from the data is appended as text, and never parsed as HTML.

export function element(tag, properties = {}, ...children) {
  const { style, ...others } = properties;
  const made = Object.assign(document.createElement(tag), others);
  Object.assign(made.style, style);
  made.append(...children.flat().filter((child) => child !== null));
  return made;
}

// A long that a double cannot hold stays as its digits, so that a cut can name it.
const keepDigits = (_, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source)
    ? { $numberLong: context.source }
    : value;

export async function request(path, parameters = {}, signal = undefined) {
  const given = Object.entries(parameters).filter(([, value]) => value !== "" && value !== undefined);
  // A browser refuses to fetch relative to an address that has a password in it.
  const response = await fetch(new URL(`${path}?${new URLSearchParams(given)}`, location.origin + location.pathname), {
    signal,
  });
  const text = await response.text();
  if (response.ok) return JSON.parse(text, keepDigits);
  throw new Error(text.startsWith("{") ? JSON.parse(text).message : text || response.statusText);
}

// The plain value within Extended JSON's wrapper, if it has one.
function unwrap(value) {
  const inner = value?.$oid ?? value?.$date ?? value?.$numberLong ?? value?.$numberDecimal ?? value?.$numberDouble;
  return typeof inner === "string" ? inner : value;
}

const isNested = (value) => typeof value === "object" && value !== null;

export function textOf(value) {
  const plain = unwrap(value);
  if (plain === null || plain === undefined) return "(none)";
  return isNested(plain) ? JSON.stringify(plain) : String(plain).replace(/T00:00:00(\.000)?Z$/, "") || "(empty)";
}

export const numberOf = (value) =>
  value === null || value?.$date || value?.$oid || typeof value === "string" ? NaN : Number(unwrap(value));

export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

const formatter = (options) => {
  const format = new Intl.NumberFormat(undefined, options);
  return (value) => (Number.isNaN(numberOf(value)) ? textOf(value) : format.format(numberOf(value)));
};
export const short = formatter({ notation: "compact", maximumSignificantDigits: 3 });
export const full = formatter({ maximumFractionDigits: 2 });
export const percent = formatter({ style: "percent", minimumFractionDigits: 1 });

// A key as a cut has it, or null if no cut can name it.
export function keyOf(value) {
  const plain = unwrap(value);
  if (plain === null) return "__null__";
  return isNested(plain) ? null : String(plain).replace(/[\\!|:;,-]|^_(?=_null__$)/g, "\\$&");
}

// Splits at each separator that has no backslash before it.
export function split(text, separator) {
  const pieces = [""];
  for (const token of text.match(/\\.|./gs) ?? []) {
    if (token === separator) pieces.push("");
    else pieces[pieces.length - 1] += token;
  }
  return pieces;
}

// A cut's `dimension` or `dimension@hierarchy`, and the rest of it.
export function parts(cut) {
  const colon = cut.indexOf(":");
  return { axis: cut.slice(0, colon), keys: cut.slice(colon + 1) };
}

export const labelOf = (member, level) => textOf(member[level.label_attribute] ?? member[level.key]);
