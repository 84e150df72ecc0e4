// What was typed on an approval stays with this tab until it is sent, even across page loads.

const keyOf = (form) => `draft:${form.parentElement.dataset.reader}:${form.dataset.id}`;
const boxesOf = (form) => [...form.querySelectorAll("textarea, select, input:not([type])")];
const lines = (text) => text.replace(/\r\n?/g, "\n");
const isEditor = (box) => "original" in box.dataset;
const isEdited = (box) => isEditor(box) && box.value !== lines(box.dataset.original);

export function save(form) {
  const typed = boxesOf(form).filter((box) => (isEditor(box) ? isEdited(box) : box.value));
  sessionStorage.setItem(keyOf(form), JSON.stringify(typed.map((box) => [box.name, box.value])));
}

export function discard(form) {
  sessionStorage.removeItem(keyOf(form));
}

export function restore(form) {
  const typed = new Map(JSON.parse(sessionStorage.getItem(keyOf(form))));
  for (const box of boxesOf(form).filter(({ name }) => typed.has(name))) {
    box.value = typed.get(box.name);
    box.closest("details")?.setAttribute("open", "");
  }
}

export function showEdits(form) {
  const editors = boxesOf(form).filter(isEditor);
  for (const box of editors) {
    box.parentElement.querySelector(".was")?.toggleAttribute("hidden", !isEdited(box));
  }
  form.querySelector("#with-edits")?.toggleAttribute("hidden", !editors.some(isEdited));
}
