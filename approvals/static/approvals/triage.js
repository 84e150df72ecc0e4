// The list and the open approval, kept in step without a page load.

import * as drafts from "./drafts.js";

const GLANCE = 400; // For so many milliseconds, an approval that has just appeared takes no vote.
const RECEIPT_STAYS = 8000;
const MOST_RECEIPTS = 3;

const pane = document.getElementById("pane");
const receipts = document.getElementById("receipts");
const wide = matchMedia("(min-width: 56rem)");
const all = (selector) => [...document.querySelectorAll(selector)];
const openForm = () => document.getElementById("decision");
const isVoting = () => openForm()?.classList.contains("htmx-request");

let wanted = openForm()?.dataset.id; // It runs ahead of the pane while one is being fetched.
let picked = new Set();
let glance;

export const currentRow = () => all(".row").find((row) => row.dataset.id === wanted);
export const isBusy = () => isVoting() || wanted !== openForm()?.dataset.id;

export function open(link) {
  if (isVoting()) return;
  const url = new URL(link.href);
  url.search ||= new URL(openForm()?.action ?? location.href).search;
  wanted = url.pathname.split("/")[2];
  markRows();
  currentRow()?.scrollIntoView({ block: "nearest" });
  htmx.trigger(pane, "htmx:abort");
  htmx.ajax("GET", url.pathname + url.search, { source: pane, target: pane }).catch(() => {});
}

// Starts the wait again, so that a key or a click that is repeated never gets through.
export function holdVotes() {
  const buttons = all("[data-decides]");
  for (const button of buttons) button.disabled = true;
  clearTimeout(glance);
  glance = setTimeout(() => buttons.forEach((button) => (button.disabled = false)), GLANCE);
}

function markRows() {
  for (const row of all(".row")) {
    row.querySelector("a").ariaCurrent = row.dataset.id === wanted ? "true" : null;
  }
  const boxes = all("[name=item]");
  for (const box of boxes) box.checked = picked.has(box.id);
  const count = boxes.filter((box) => box.checked).length;
  const master = document.getElementById("pick-all");
  if (!master) return;
  master.checked = count > 0 && count === boxes.length;
  master.indeterminate = count > 0 && count < boxes.length;
  document.getElementById("picked").textContent = count ? `${count} selected` : "Select all";
}

function arrive(form, { sent }) {
  if (sent) drafts.save(form);
  else drafts.restore(form);
  drafts.showEdits(form);
}

function tidyReceipts() {
  const calm = all(".receipt:not(.failed, .dropped)");
  for (const receipt of calm.slice(MOST_RECEIPTS)) receipt.remove();
  for (const receipt of calm.filter((one) => !one.matches("[data-quick], .leaving"))) {
    receipt.classList.add("leaving");
    setTimeout(() => receipt.remove(), RECEIPT_STAYS);
  }
}

document.addEventListener("click", (event) => {
  const { target } = event;
  const link = target.closest("a[data-opens]");
  const modified = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
  if (link && wide.matches && !modified) {
    event.preventDefault();
    open(link);
  }
  if (target.closest("[data-dismiss]")) target.closest(".receipt").remove();
  document.getElementById(target.closest("[data-dialog]")?.dataset.dialog)?.showModal();
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-submit]")) target.form.requestSubmit();
  if (target.matches("#pick-all, [name=item]")) {
    const chosen = (box) => (target.id === "pick-all" ? target : box).checked;
    picked = new Set(all("[name=item]").filter(chosen).map((box) => box.id));
    markRows();
  }
});

pane.addEventListener("input", ({ target }) => {
  drafts.showEdits(target.form);
  drafts.save(target.form);
});

pane.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (detail.target !== pane) return;
  const { requestConfig, xhr } = detail;
  if (requestConfig.verb === "post" && xhr.status === 200) {
    drafts.discard(openForm());
  }
});

pane.addEventListener("htmx:afterSwap", ({ target, detail }) => {
  if (target !== pane) return;
  const form = openForm();
  const stayed = detail.requestConfig.verb === "post" && form.dataset.id === wanted;
  wanted = form.dataset.id;
  arrive(form, { sent: stayed });
  holdVotes();
  history.replaceState(null, "", form.getAttribute("action"));
  pane.parentElement.classList.add("is-open");
  document.title = `${form.querySelector("#asked").textContent} · reviewdash`;
  if (!stayed) pane.scrollTop = 0;
  if (!document.activeElement.closest(".finder")) {
    form.querySelector("#asked").focus({ preventScroll: true });
  }
  form.querySelector("#refusal")?.scrollIntoView({ block: "nearest" });
  markRows();
  currentRow()?.scrollIntoView({ block: "nearest" });
});

for (const failure of ["htmx:responseError", "htmx:sendError", "htmx:timeout"]) {
  pane.addEventListener(failure, ({ target }) => {
    if (target !== pane) return;
    wanted = openForm()?.dataset.id;
    markRows();
  });
}

document.addEventListener("htmx:oobAfterSwap", markRows);
new MutationObserver(tidyReceipts).observe(receipts, { childList: true });

if (openForm()) arrive(openForm(), { sent: false });
