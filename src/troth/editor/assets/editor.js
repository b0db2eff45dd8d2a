// What cannot wait for the server: shortcuts, focus and scrolling.
"use strict";

const isInYaml = (element) => Boolean(element.closest(".source"));

const troth = {
  focused: null, // the place of the field that had the focus
  received: 0, // how many texts the YAML has been sent
  isTabbing: false,
  lastClick: {},

  // The form has gone to another page.
  arrive(focused) {
    document.querySelector(".form").scrollTo(0, 0);
    troth.focused = null;
    const target = focused && (document.querySelector(`.form ${focused}`) ?? document.querySelector(".form h1"));
    target?.focus?.();
    target?.select?.();
  },

  keep: (id, value) => (mounted_app.elements[id].props["model-value"] = value),

  show(id, text, number) {
    getElement(id).setEditorValue(text);
    troth.received = number;
  },

  typed: (id, emit) => emit(getElement(id).editor.state.doc.toString(), troth.received),

  moved(id, emit) {
    if (!isInYaml(document.activeElement)) return;
    const { doc, selection } = getElement(id).editor.state;
    emit(doc.lineAt(selection.main.head).number);
  },

  // Puts the YAML's cursor on a line, unless the person is typing there.
  reveal(id, number) {
    const pane = getElement(id);
    if (!pane?.editor || pane.editor.hasFocus || number > pane.editor.state.doc.lines) return;
    pane.editor.dispatch({ selection: { anchor: pane.editor.state.doc.line(number).from } });
    pane.revealLine(number);
  },
};

// A value that was typed into a list counts, with or without Enter.
function enterChip() {
  const input = document.activeElement;
  if (!input.matches(".chips input") || !input.value) return;
  input.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", keyCode: 13, bubbles: true }));
}

// A button names its own keys. Command stands for Control.
function pressButton(event) {
  const key = event.altKey ? event.code.replace(/^(Key|Digit)/, "") : event.key;
  const held = [(event.ctrlKey || event.metaKey) && "Control", event.altKey && "Alt", event.shiftKey && "Shift"];
  const keys = [...held.filter(Boolean), key?.length === 1 ? key.toUpperCase() : key].join("+");
  const button = document.querySelector(`[aria-keyshortcuts~="${CSS.escape(keys)}"]`);
  // The YAML undoes by itself, and so keeps its cursor. On a Mac, Option and a key may be a letter.
  const isOwn = /\+[ZY]$/.test(keys) && isInYaml(event.target);
  const isLetter = event.altKey && /Mac/.test(navigator.platform) && event.target.closest("input, textarea, .source");
  if (!button || isOwn || isLetter || document.querySelector(".q-dialog")) return;
  event.preventDefault();
  event.stopPropagation();
  enterChip();
  button.click();
}

// Tab indents the YAML, but not for someone who is only tabbing through it.
function passThroughYaml(event) {
  if (event.key !== "Tab") troth.isTabbing &&= event.key === "Shift";
  else if (!isInYaml(event.target)) troth.isTabbing = true;
  else if (troth.isTabbing) event.stopPropagation();
}

// A button that goes when it is clicked leaves another under the pointer, which a double click must not press.
function clickOnce(event) {
  if (!event.detail || !event.target.closest(".once")) return;
  const { x, y, timeStamp } = troth.lastClick;
  if (Math.hypot(event.x - x, event.y - y) < 5 && event.timeStamp - timeStamp < 500) event.stopPropagation();
  else troth.lastClick = event;
}

// When the form is drawn again, the field that had the focus gets it back.
function restoreFocus() {
  if (!troth.focused || document.activeElement !== document.body) return;
  const field = document.querySelector(`[data-at="${CSS.escape(troth.focused)}"]`);
  const target = field?.matches("input, textarea, button, [tabindex]") ? field : field?.querySelector("input, [tabindex]");
  target?.focus({ preventScroll: true });
  if (target?.matches("input[type=text], textarea")) target.setSelectionRange(target.value.length, target.value.length);
}

addEventListener("keydown", pressButton, true);
addEventListener("keydown", passThroughYaml, true);
addEventListener("keydown", (event) => event.key === "Tab" && enterChip(), true);
addEventListener("click", clickOnce, true);
addEventListener("focusin", (event) => (troth.focused = event.target.closest("[data-at]")?.dataset.at ?? troth.focused));
addEventListener("pointerdown", (event) => {
  if (!event.target.closest(".chips")) enterChip();
  if (!event.target.closest(".q-menu")) troth.focused = null;
  troth.isTabbing = false;
}, true);
new MutationObserver(restoreFocus).observe(document.documentElement, { childList: true, subtree: true });
