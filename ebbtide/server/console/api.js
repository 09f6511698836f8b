// The token lives in this tab's sessionStorage, so there is no cookie for another site to ride on.

import { refresh } from "./address.js";

const ROLES = ["agent", "reviewer", "operator"];

export const session = {
  identity: null,
  /** The `name` and `id` of the scope that the present page is about. */
  scope: null,
  get token() {
    return sessionStorage.getItem("token");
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

export const inScope = (verb, body = {}) => call(verb, { scope: session.scope.name, ...body });

export async function signIn(token) {
  session.identity = await call("whoami", {}, token);
  sessionStorage.setItem("token", token);
}

/** The address stays, so that a new token leads back to the same page. */
export function signOut() {
  sessionStorage.clear();
  session.identity = session.scope = null;
  refresh();
}
