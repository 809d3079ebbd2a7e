// Builds elements, and updates them in place. A string is always text, never markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */

/**
 * Create an element. Attributes and children that are false or null are left out.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value === true) element.setAttribute(name, "");
    else if (typeof value === "string" || typeof value === "number")
      element.setAttribute(name, String(value));
  }
  for (const node of toNodes(children)) element.append(node);
  return element;
}

/**
 * Make `parent` hold `children`, touching only what differs, so that focus, selection and scroll
 * position stay. An element is matched by its `data-key`, or else by its position.
 * @param {Element} parent
 * @param {(Child | Child[])[]} children
 */
export function render(parent, ...children) {
  const old = byKey([...parent.childNodes]);
  const wanted = [...byKey(toNodes(children))].map(([key, node]) => patch(old.get(key), node));
  const kept = new Set(wanted);
  for (const node of old.values()) if (!kept.has(node)) parent.removeChild(node);
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {(Child | Child[])[]} children */
function toNodes(children) {
  return children
    .flat()
    .flatMap((child) => (child ? [typeof child === "string" ? new Text(child) : child] : []));
}

/**
 * Index nodes by their `data-key`, or else by their position among those without one.
 * @param {Node[]} siblings
 */
function byKey(siblings) {
  let position = 0;
  return new Map(
    siblings.map((node) => [(node instanceof HTMLElement && node.dataset.key) || position++, node]),
  );
}

/**
 * Update `old` to match `fresh` and return it. Returns `fresh` if they are of different kinds.
 * @param {Node | undefined} old
 * @param {Node} fresh
 */
function patch(old, fresh) {
  if (old === fresh || old?.nodeName !== fresh.nodeName) return fresh;
  if (old instanceof Text && fresh instanceof Text) {
    if (fresh.data.startsWith(old.data)) old.appendData(fresh.data.slice(old.length));
    else old.data = fresh.data;
  } else if (old instanceof HTMLElement && fresh instanceof HTMLElement) {
    old.onclick = fresh.onclick;
    for (const name of old.getAttributeNames()) {
      if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) {
      if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    }
    render(old, [...fresh.childNodes]);
  }
  return old;
}
