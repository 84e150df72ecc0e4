document.addEventListener("click", async ({ target }) => {
  if (!target.dataset.copy) return;
  const field = document.getElementById(target.dataset.copy);
  field.select();
  // Plain http has no clipboard, and there the selection is ready for Ctrl+C.
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(field.value);
  target.textContent = "Copied";
});
