// The token and the scope live in this tab's sessionStorage. There is no cookie for another site to
// ride on, and no URL, not even its fragment, holds a scope's name or a query.

const ROLES = ["agent", "reviewer", "operator"];

export const session = {
  identity: null,
  get token() {
    return sessionStorage.getItem("token");
  },
  get scope() {
    return sessionStorage.getItem("scope");
  },
};

export const may = (role) => ROLES.indexOf(session.identity.role) >= ROLES.indexOf(role);

export async function call(verb, body = {}, token = session.token) {
  const response = await fetch(`v1/${verb}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    body: JSON.stringify(body),
    credentials: "omit",
  }).catch(() => {
    throw new Error("The server is not answering. Is `ebbtide serve` still running?");
  });
  const answer = await response.json().catch(() => ({}));
  if (response.ok) return answer;
  if (response.status === 401 && token === session.token) signOut();
  throw new Error(answer.message ?? `The server answered with status ${response.status}.`);
}

export const inScope = (verb, body = {}) => call(verb, { scope: session.scope, ...body });

export async function signIn(token) {
  session.identity = await call("whoami", {}, token);
  sessionStorage.setItem("token", token);
}

export function signOut() {
  sessionStorage.clear();
  session.identity = null;
  // Not `go`, whose event comes later: a page that is still loading must be stopped now.
  history.replaceState(null, "", "#/scopes");
  refresh();
}

export function chooseScope(name) {
  if (name === null) sessionStorage.removeItem("scope");
  else sessionStorage.setItem("scope", name);
}

/** Draw the present page again. */
export const refresh = () => dispatchEvent(new Event("hashchange"));

export function go(path) {
  if (location.hash === `#/${path}`) refresh();
  else location.hash = `#/${path}`;
}
