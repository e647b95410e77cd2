// Elements, packed data, and the state that the URL's fragment keeps.
"use strict";

const byId = (id) => document.getElementById(id);
const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const clamped = (value, least, most) => Math.max(least, Math.min(most, value));
const nodes = (children) => children.flat(Infinity).filter((each) => each || each === 0);
const fill = (parent, ...children) => parent.replaceChildren(...nodes(children));

// Users' text enters the page only here, as a text node or an attribute's value.
function furnished(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (name === "class") element.setAttribute(name, nodes([value]).join(" "));
    else if (value != null) element.setAttribute(name, value);
  }
  fill(element, children);
  return element;
}

const el = (tag, attributes = {}, ...children) =>
  furnished(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  furnished(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const span = (classes, ...children) => el("span", { class: classes }, children);
const link = (onclick, ...children) => el("button", { class: "link", onclick }, children);
const empty = (text) => el("p", { class: "empty" }, text);

function menu(label, choices, chosen, choose) {
  const options = choices.map(([value, text]) => el("option", { value }, text));
  const onchange = () => choose(select.value);
  const select = el("select", { "aria-label": label, title: label, onchange }, options);
  select.value = chosen;
  return select;
}

// A large page shows its first screen while the browser still reads the rest.
async function unpacked(id) {
  while (!byId(id)?.nextSibling && document.readyState === "loading")
    await new Promise((wake) => setTimeout(wake, 10));
  const text = atob(byId(id).textContent);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).json();
}

const state = {
  values: new URLSearchParams(location.hash.slice(1)),
  get: (name) => state.values.get(name) ?? "",
  set(changes, isNewPage = false) {
    for (const [name, value] of Object.entries(changes)) {
      if (value) state.values.set(name, value);
      else state.values.delete(name);
    }
    const fragment = state.values.toString().replace(/%(2F|2C|3A|7E)/g, decodeURIComponent);
    try {
      history[isNewPage ? "pushState" : "replaceState"](null, "", `#${fragment}`);
    } catch {
      // A notebook's frame has no address of its own.
    }
  },
};

// Each with the sign of a change for the better. Longer code is often faster.
const FIGURES = [
  ["registers", -1],
  ["stack", -1],
  ["spills", -1],
  ["shared", -1],
  ["occupancy", 1],
  ["instructions", 0],
];

function figureText(name, value) {
  if (value == null) return "-";
  return name === "occupancy" ? `${Math.floor(100 * value)}%` : value.toLocaleString("en");
}

function verdict(ours, theirs, better) {
  if (ours == null || theirs == null || ours === theirs) return "";
  return ["bad", "other", "good"][1 + better * Math.sign(ours - theirs)];
}

const routeChip = ({ route, reason }) =>
  el("span", { class: ["chip", route !== "tuned" && "other"], title: reason }, route);
