import { refresh } from "../address.js";
import { signIn } from "../api.js";
import { act, h, put } from "../dom.js";

export default function signInPage() {
  const token = h("input", {
    type: "password",
    required: true,
    autocomplete: "off",
    pattern: "\\s*[!-~]+\\s*",
  });
  const problem = h("p.error", { role: "alert" });

  async function submit() {
    await signIn(token.value.trim());
    refresh();
  }

  return h(
    "main.gate",
    h(
      "form.card",
      { onsubmit: act(submit, (error) => put(problem, error.message)) },
      h("h1.brand", h("img", { src: "console/icon.svg", alt: "" }), "Ebbtide"),
      h("p.lead", "See what your agents remember, why, and what they have let go."),
      h("label.field", "Token", token),
      problem,
      h("button.primary", "Sign in"),
      h(
        "p.hint",
        "No token yet? Make one:",
        h("code", "ebbtide token create admin --role operator --scope '*'"),
      ),
    ),
  );
}
