// The frame around every page, and which page a fragment names.

import { may, session, signIn, signOut } from "./api.js";
import { h, put } from "./dom.js";
import { heading } from "./parts.js";
import forgotten from "./views/forgotten.js";
import memories from "./views/memories.js";
import memory from "./views/memory.js";
import retraction from "./views/retraction.js";
import retractions from "./views/retractions.js";
import review from "./views/review.js";
import scopes from "./views/scopes.js";
import signInPage from "./views/sign-in.js";

const PAGES = {
  scopes: { view: scopes, title: "Scopes", unscoped: true },
  memories: { view: memories, title: "Memories", role: "agent" },
  memory: { view: memory, title: "Memory", under: "memories" },
  forgotten: { view: forgotten, title: "Forgotten", role: "reviewer" },
  review: { view: review, title: "Review", role: "agent" },
  retractions: { view: retractions, title: "Retractions", role: "operator", unscoped: true },
  retraction: { view: retraction, title: "Retraction", under: "retractions", unscoped: true },
};

const root = document.getElementById("app");
let showing = new AbortController();

function sidebar(current) {
  const links = Object.entries(PAGES)
    .filter(([, page]) => page.role && may(page.role) && (session.scope || page.unscoped))
    .map(([name, page]) =>
      h("a", { href: `#/${name}`, "aria-current": name === current && "page" }, page.title),
    );
  return h(
    "aside.sidebar",
    h("div.brand", h("img", { src: "console/icon.svg", alt: "" }), "Ebbtide"),
    h("a.scope", { href: "#/scopes" }, h("small", "Scope"), h("bdi", session.scope ?? "Choose one")),
    h("nav", { "aria-label": "Pages" }, links),
    h(
      "div.bearer",
      h("span", session.identity.name, h("small", session.identity.role)),
      h("button", { type: "button", onclick: signOut }, "Sign out"),
    ),
  );
}

async function show() {
  showing.abort();
  const { signal } = (showing = new AbortController());
  if (!session.identity) {
    document.title = "Sign in · Ebbtide";
    put(root, signInPage());
    root.querySelector("input").focus();
    return;
  }
  const [, name, argument] = location.hash.split("/");
  const page = Object.hasOwn(PAGES, name) ? PAGES[name] : null;
  if (!page || !(session.scope || page.unscoped)) {
    history.replaceState(null, "", session.scope ? "#/memories" : "#/scopes");
    return show();
  }
  root.setAttribute("aria-busy", "true");
  const body = await page
    .view(argument, signal)
    .catch((error) => [heading(page.title), h("p.error", { role: "alert" }, error.message)]);
  if (signal.aborted) return;
  document.title = `${page.title} · Ebbtide`;
  const main = h("main", { tabindex: -1 }, body);
  put(root, h("div.frame", sidebar(page.under ?? name), main));
  root.removeAttribute("aria-busy");
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
  main.querySelector(".graph [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
}

addEventListener("hashchange", show);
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
