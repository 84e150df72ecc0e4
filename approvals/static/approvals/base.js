// What every page shares. Each page works without it.

const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
document.cookie = `reviewdash_zone=${zone}; path=/; max-age=31536000; samesite=lax`;
document.documentElement.classList.add("scripted");

function closeMenus(except) {
  for (const menu of document.querySelectorAll("details.menu[open]")) {
    if (!menu.contains(except)) menu.open = false;
  }
}

document.addEventListener("click", (event) => closeMenus(event.target));
document.addEventListener("keydown", (event) => event.key === "Escape" && closeMenus(null));
