// Builds and updates the page. Every string becomes a text node or an attribute's value, and never markup.

/** @typedef {Node | string | number | false | null | undefined} Child */
/** @typedef {Record<string, string | number | false | undefined>} Attributes */

/**
 * @param {Element} element
 * @param {Attributes | string} attributes A string is the class.
 * @param {(Child | Child[])[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(typeof attributes === "string" ? { class: attributes || false } : attributes)) {
    if (value !== false && value !== undefined) element.setAttribute(name, String(value));
  }
  for (const child of children.flat()) {
    if (child instanceof Node) element.append(child);
    else if (child || child === 0) element.append(String(child));
  }
  return element;
}

/** @type {(tag: string, attributes?: Attributes | string, ...children: (Child | Child[])[]) => Element} */
export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/** @type {typeof html} */
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/**
 * Makes an element's children like another's, changing only what differs, so that focus, selection and scrolling survive.
 * @param {Element} shown
 * @param {Element} wanted
 */
export function patch(shown, wanted) {
  const children = [...wanted.childNodes];
  while (shown.childNodes.length > children.length) shown.lastChild?.remove();
  children.forEach((child, i) => {
    const old = shown.childNodes[i];
    if (!old) {
      shown.append(child);
    } else if (old instanceof Element && child instanceof Element && old.nodeName === child.nodeName) {
      for (const name of old.getAttributeNames()) if (!child.hasAttribute(name)) old.removeAttribute(name);
      for (const { name, value } of child.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
      patch(old, child);
    } else if (!old.isEqualNode(child)) {
      old.replaceWith(child);
    }
  });
}
