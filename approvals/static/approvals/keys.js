// Keyboard shortcuts. A key presses, or moves to, the element that names it in data-key.

import { currentRow, holdVotes, isBusy, open } from "./triage.js";

const TYPING = "input:not([type=checkbox]), textarea, select";
const switchedOn = document.getElementById("keys-on");

function step(by) {
  const rows = [...document.querySelectorAll(".row")];
  const at = rows.indexOf(currentRow());
  const link = rows[at < 0 ? 0 : at + by]?.querySelector("a");
  if (link?.checkVisibility()) open(link);
}

function press(element, { repeat }) {
  if (element.matches(TYPING)) {
    element.closest("details")?.setAttribute("open", "");
    element.focus();
  } else if ("decides" in element.dataset && (repeat || element.disabled || isBusy())) {
    holdVotes();
  } else if (!repeat && element.checkVisibility()) {
    element.click();
  }
}

document.addEventListener("keydown", (event) => {
  if (event.target.matches(TYPING)) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const modified = event.ctrlKey || event.metaKey || event.altKey || event.isComposing;
  if (modified || !switchedOn.checked || document.querySelector("dialog[open]")) return;
  const key = event.key.toLowerCase();
  const element = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (key === "j" || key === "k") step(key === "j" ? 1 : -1);
  else if (key === "x") currentRow()?.querySelector("input")?.click();
  else if (element) press(element, event);
  else return;
  event.preventDefault();
});

switchedOn.checked = !localStorage.getItem("keys-off");
switchedOn.addEventListener("change", () => {
  localStorage.setItem("keys-off", switchedOn.checked ? "" : "yes");
});
