// What cannot wait for the server: shortcuts, focus and scrolling.
"use strict";

const troth = {
  // The form has gone to another page.
  arrive(takesFocus) {
    document.querySelector(".form").scrollTo(0, 0);
    troth.focused = null;
    if (takesFocus) requestAnimationFrame(() => document.querySelector(".form h1")?.focus());
  },

  keep: (id, value) => (mounted_app.elements[id].props["model-value"] = value),

  cursorLine: ({ state }) => state.doc.lineAt(state.selection.main.head).number,

  // Puts the YAML's cursor on a line, unless the person is typing there.
  reveal(id, number) {
    const pane = getElement(id);
    if (!pane?.editor || pane.editor.hasFocus || number > pane.editor.state.doc.lines) return;
    pane.editor.dispatch({ selection: { anchor: pane.editor.state.doc.line(number).from } });
    pane.revealLine(number);
  },
};

// A button names its own keys. Command stands for Control.
addEventListener("keydown", (event) => {
  const key = event.altKey ? event.code.replace(/^(Key|Digit)/, "") : event.key;
  const held = [(event.ctrlKey || event.metaKey) && "Control", event.altKey && "Alt", event.shiftKey && "Shift"];
  const keys = [...held.filter(Boolean), key?.length === 1 ? key.toUpperCase() : key].join("+");
  const button = document.querySelector(`[aria-keyshortcuts~="${CSS.escape(keys)}"]`);
  // On a Mac, Option and a key may be a letter.
  const isLetter = event.altKey && /Mac/.test(navigator.platform) && event.target.closest("input, textarea, .cm-editor");
  if (!button || isLetter || document.querySelector(".q-dialog")) return;
  event.preventDefault();
  event.stopPropagation();
  button.click();
}, true);

// When the form is drawn again, the field that had the focus gets it back.
addEventListener("focusin", (event) => (troth.focused = event.target.closest("[data-at]")?.dataset.at ?? troth.focused));
addEventListener("pointerdown", (event) => event.target.closest(".q-menu") || (troth.focused = null), true);
new MutationObserver(() => {
  if (!troth.focused || document.activeElement !== document.body) return;
  const field = document.querySelector(`[data-at="${CSS.escape(troth.focused)}"]`);
  const target = field?.matches("input, textarea, button, [tabindex]") ? field : field?.querySelector("input, [tabindex]");
  target?.focus({ preventScroll: true });
  if (target?.matches("input[type=text], textarea")) target.setSelectionRange(target.value.length, target.value.length);
}).observe(document.documentElement, { childList: true, subtree: true });
