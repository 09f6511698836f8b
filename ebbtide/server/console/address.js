// An address is #/PAGE/ID/TAB. The id is of a memory, a retraction or a scope, and the server says which scope
// it belongs to. So a link works in any tab, and no name or query reaches the browser's history.

const ID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;

export const isId = (value) => typeof value === "string" && ID.test(value);
export const address = (...parts) => ["#", ...parts.filter(Boolean)].join("/");

export function currentAddress() {
  const [, name, ...rest] = location.hash.split("/");
  const id = isId(rest[0]) ? rest.shift().toLowerCase() : null;
  return { name, id, tab: rest[0] };
}

/** Draw the present page again. */
export const refresh = () => dispatchEvent(new Event("popstate"));

export const replaceAddress = (...parts) => history.replaceState(null, "", address(...parts));

export function go(...parts) {
  history.pushState(null, "", address(...parts));
  refresh();
}
