// Strings become text nodes here, and nothing in the console parses HTML. The server's
// Content-Security-Policy makes the browser refuse any attempt to.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

function present(children) {
  return children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");
}

/** h("a.button.primary", { href }, "Open"). The attributes may be left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  return fill(element, rest[0]?.constructor === Object ? rest.shift() : {}, rest);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function put(element, ...children) {
  element.replaceChildren(...present(children));
}

export function notify(message, tone = "") {
  const notice = h("p.notice", { "data-tone": tone }, message);
  put(document.getElementById("notices"), notice);
  setTimeout(() => notice.remove(), tone === "bad" ? 12000 : 5000);
}

/** A handler that runs once at a time and reports its failure. Its control keeps the focus. */
export function act(action, report = (error) => notify(error.message, "bad")) {
  let busy = false;
  return async (event) => {
    event.preventDefault();
    if (busy) return;
    const control = event.currentTarget;
    busy = true;
    control.setAttribute("aria-busy", "true");
    try {
      await action(event);
    } catch (error) {
      report(error);
    } finally {
      busy = false;
      control.removeAttribute("aria-busy");
    }
  };
}
