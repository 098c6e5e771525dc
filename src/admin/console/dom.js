// Elements are built from nodes and never from markup, so text from A or B stays text.

/**
 * @typedef {Node | string | null | undefined | false} Child
 * @typedef {(Child | Child[])[]} Children
 * @typedef {string | number | boolean | null | undefined | ((event: never) => unknown)} Value
 * @typedef {Record<string, Value>} Attributes
 */

const HANDLERS = ["onclick", "onkeydown"];

/** @param {Children} children */
function nodes(children) {
  return children.flat().flatMap((child) => (child ? [child] : []));
}

/**
 * @template {HTMLElement | SVGElement} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Children} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Reflect.set(element, name, value);
    else if (value === false || value === null || value === undefined) continue;
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...nodes(children));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes | string} [attributes] A string is the class.
 * @param {Children} children
 */
export function h(tag, attributes = {}, ...children) {
  const named = typeof attributes === "string" ? { class: attributes || null } : attributes;
  return fill(document.createElement(tag), named, children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Children} children
 */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Gives `parent` these children, changing as little as it can, so that a refresh disturbs
 * neither focus nor a click under way. Children with the same `data-key` are the same thing.
 * @param {Element} parent
 * @param {Children} children
 */
export function update(parent, ...children) {
  const wanted = nodes(children).map((it) => (typeof it === "string" ? new Text(it) : it));
  const old = new Map(identify([...parent.childNodes]));
  const kept = identify(wanted).map(([identity, node]) => {
    const same = old.get(identity);
    old.delete(identity);
    return same ? patch(same, node) : node;
  });
  for (const node of old.values()) parent.removeChild(node);
  let place = parent.firstChild;
  for (const node of kept) {
    if (node === place) place = node.nextSibling;
    else parent.insertBefore(node, place);
  }
}

/**
 * @param {Node[]} siblings
 * @returns {[string, Node][]}
 */
function identify(siblings) {
  /** @type {Map<string, number>} */
  const seen = new Map();
  return siblings.map((node) => {
    const name = `${node.nodeName} ${node instanceof Element && node.getAttribute("data-key")}`;
    seen.set(name, (seen.get(name) ?? 0) + 1);
    return [`${seen.get(name)} ${name}`, node];
  });
}

/**
 * @param {Node} node
 * @param {Node} model
 */
function patch(node, model) {
  if (!(node instanceof Element && model instanceof Element)) {
    if (node.nodeValue !== model.nodeValue) node.nodeValue = model.nodeValue;
    return node;
  }
  for (const name of node.getAttributeNames()) {
    // Whether a <details> is open is the reader's choice.
    if (name !== "open" && !model.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  for (const name of HANDLERS) Reflect.set(node, name, Reflect.get(model, name));
  update(node, [...model.childNodes]);
  return node;
}
