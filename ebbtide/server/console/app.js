// The frame around every page, and which page an address names.

import { address, currentAddress, replaceAddress } from "./address.js";
import { call, may, session, signIn, signOut } from "./api.js";
import { h, put } from "./dom.js";
import { heading } from "./parts.js";
import { currentPlace, forgetPlaces, turnTo } from "./place.js";
import conversation from "./views/conversation.js";
import conversations from "./views/conversations.js";
import forgotten from "./views/forgotten.js";
import memories from "./views/memories.js";
import memory from "./views/memory.js";
import retraction from "./views/retraction.js";
import retractions from "./views/retractions.js";
import review from "./views/review.js";
import scopes from "./views/scopes.js";
import signInPage from "./views/sign-in.js";

// A page with a `role` is in the sidebar, and its id is a scope's. One that is `under` another shows one thing.
const PAGES = {
  scopes: { view: scopes, title: "Scopes", unscoped: true },
  memories: { view: memories, title: "Memories", role: "agent" },
  memory: { view: memory, title: "Memory", under: "memories" },
  conversations: { view: conversations, title: "Conversations", role: "agent" },
  conversation: { view: conversation, title: "Conversation", under: "conversations" },
  forgotten: { view: forgotten, title: "Forgotten", role: "reviewer" },
  review: { view: review, title: "Review", role: "agent" },
  retractions: { view: retractions, title: "Retractions", role: "operator", unscoped: true },
  retraction: { view: retraction, title: "Retraction", under: "retractions", unscoped: true },
};

const root = document.getElementById("app");
let showing = new AbortController();

function leave() {
  replaceAddress();
  signOut();
}

function sidebar(current) {
  const { scope, identity } = session;
  const links = Object.entries(PAGES)
    .filter(([, page]) => page.role && may(page.role) && (scope || page.unscoped))
    .map(([name, page]) =>
      h("a", { href: address(name, scope?.id), "aria-current": name === current && "page" }, page.title),
    );
  return h(
    "aside.sidebar",
    h("div.brand", h("img", { src: "console/icon.svg", alt: "" }), "Ebbtide"),
    h("a.scope", { href: address("scopes") }, h("small", "Scope"), h("bdi", scope?.name ?? "Choose one")),
    h("nav", { "aria-label": "Pages" }, links),
    h(
      "div.bearer",
      h("span", identity.name, h("small", identity.role)),
      h("button", { type: "button", onclick: leave }, "Sign out"),
    ),
  );
}

/** For an address that names no scope: the one that is open, or else the token's only one. */
async function likelyScopeId() {
  if (session.scope) return session.scope.id;
  const { items } = await call("scopes", { limit: 2 });
  return items.length === 1 ? (await call("locate", { scope: items[0] })).scope_id : null;
}

async function contentOf(page, { id, tab }, place, signal) {
  if (page.under && !id) throw new Error("This address lacks its id. It may have been cut short.");
  // Asked on every page, so that the tab does not go on showing the name of a scope that was erased.
  const about = id ?? session.scope?.id;
  const found = about && (await call("locate", { id: about }).catch((error) => ({ error })));
  signal.throwIfAborted();
  session.scope = found?.scope ? { name: found.scope, id: found.scope_id } : null;
  if (found?.error && !page.unscoped) throw found.error;
  return page.view({ id, tab, turnId: found?.turn_id, place, signal });
}

async function show() {
  showing.abort();
  const { signal } = (showing = new AbortController());
  if (!session.identity) {
    document.title = "Sign in · Ebbtide";
    forgetPlaces();
    put(root, signInPage());
    root.removeAttribute("aria-busy");
    root.querySelector("input").focus();
    return;
  }
  root.setAttribute("aria-busy", "true");
  const asked = currentAddress();
  const name = Object.hasOwn(PAGES, asked.name) ? asked.name : "memories";
  const page = PAGES[name];
  if (name !== asked.name || !(asked.id || page.under || page.unscoped)) {
    const id = await likelyScopeId().catch(() => null);
    if (signal.aborted) return;
    replaceAddress(...(id ? [name, id, name === asked.name && asked.tab] : ["scopes"]));
    return show();
  }
  const place = currentPlace();
  const body = await contentOf(page, asked, place, signal).catch((error) => [
    heading(page.title),
    h("p.error", { role: "alert" }, error.message),
  ]);
  if (signal.aborted) return;
  document.title = `${page.title} · Ebbtide`;
  turnTo(place, () => put(root, h("div.frame", sidebar(page.under ?? name), h("main", { tabindex: -1 }, body))));
  root.removeAttribute("aria-busy");
}

addEventListener("popstate", show);
addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, textarea")) {
    event.preventDefault();
    search.focus();
  }
});

// A token that no longer works leads to the sign-in page, like none at all.
if (session.token) await signIn(session.token).catch(() => {});
show();
