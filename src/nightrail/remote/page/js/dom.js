// Views describe elements with `h`, and `render` changes only what differs. So focus, typed text, open panels and
// scroll positions outlive a refresh. A string is only ever a text node.

const SVG = "http://www.w3.org/2000/svg";
const drawn = new WeakMap(); // element -> the description that it was last given
const childrenOf = new WeakMap(); // element -> Map of key -> node

/** `h("a.button", {href}, "Open")`. The props may be left out; `key` names a child whose place may change. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const first = children[0];
  const props = first?.constructor === Object ? { ...children.shift() } : {};
  props.class = [...classes, props.class].filter(Boolean).join(" ") || null;
  return new Description(tag, props, children);
}

class Description {
  constructor(tag, props, children) {
    Object.assign(this, { tag, props, children });
  }
}

export function render(parent, children) {
  const old = childrenOf.get(parent) ?? new Map();
  const wanted = keyed(children);
  for (const [key, node] of old) if (!wanted.has(key)) node.remove();
  const nodes = new Map();
  let next = parent.firstChild;
  for (const [key, child] of wanted) {
    const node = old.get(key) ?? create(parent, child);
    if (child instanceof Description) update(node, child);
    else write(node, String(child));
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
    nodes.set(key, node);
  }
  childrenOf.set(parent, nodes);
}

// A child that is left out still holds its place, so that its siblings keep their elements.
function keyed(children, place = "", found = new Map()) {
  children.forEach((child, index) => {
    if (Array.isArray(child)) keyed(child, `${place}${index}.`, found);
    else if (child || child === 0) found.set(`${place}${child.props?.key ?? index}:${child.tag}`, child);
  });
  return found;
}

function create(parent, { tag }) {
  if (!tag) return document.createTextNode("");
  return tag === "svg" || parent.namespaceURI === SVG
    ? document.createElementNS(SVG, tag)
    : document.createElement(tag);
}

function write(node, text) {
  // Appending keeps a selection in output that is still growing.
  if (text.startsWith(node.data)) node.appendData(text.slice(node.length));
  else node.data = text;
}

function update(element, description) {
  const before = drawn.get(element);
  if (before === description) return;
  for (const name of Object.keys({ ...before?.props, ...description.props })) {
    const value = description.props[name];
    if (name === "key" || value === before?.props[name]) continue;
    if (name === "style") for (const each of Object.entries(value ?? {})) element.style.setProperty(...each);
    else if (name.startsWith("on")) element[name] = value;
    else if (value == null || (value === false && !name.startsWith("aria-"))) element.removeAttribute(name);
    else element.setAttribute(name, value);
  }
  drawn.set(element, description);
  render(element, description.children);
}
