// Keeps a page up to date, and says so when it cannot.
//
// An element that listens for "pulse" refreshes when anything may have changed. One marked
// data-quick awaits the result of a click, and gets "poll" events at a slowing pace as well.

const PULSE = 3000;
const QUICK = { first: 25, slower: 1.6, last: 4000 };
const UNITS = { d: 86400, h: 3600, m: 60 };

const banner = (id) => document.getElementById(id);
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function report(status) {
  banner("signed-out").hidden = status !== 401;
  banner("unreachable").hidden = status > 0 && status < 500;
}

function updateAges() {
  for (const time of document.querySelectorAll("time.age")) {
    const seconds = Math.abs(Date.now() - Date.parse(time.dateTime)) / 1000;
    const unit = Object.keys(UNITS).find((name) => seconds >= UNITS[name]);
    time.textContent = unit ? `${Math.floor(seconds / UNITS[unit])}${unit}` : "<1m";
  }
}

let stamp = "";

async function pulse() {
  const response = await fetch(`/pulse/?seen=${encodeURIComponent(stamp)}`, {
    headers: { "HX-Request": "true" },
    signal: AbortSignal.timeout(30000),
  });
  report(response.status);
  if (response.status !== 200) {
    if (response.status !== 204) stamp = "";
    return;
  }
  const news = await response.json();
  stamp = news.stamp;
  banner("no-worker").hidden = news.worker;
  htmx.trigger(document.body, "pulse");
}

async function keepPulse() {
  for (;;) {
    await sleep(PULSE * (0.75 + Math.random() / 2)); // So that pages do not ask in step.
    const wanted = document.querySelector("[hx-trigger*=pulse], .banner:not([hidden])");
    if (document.hidden || !wanted) continue;
    updateAges();
    await pulse().catch(() => report(0));
  }
}

const followed = new WeakSet();

async function follow(element) {
  followed.add(element);
  for (let wait = QUICK.first; wait < QUICK.last; wait *= QUICK.slower) {
    await sleep(wait);
    if (!element.isConnected) return;
    htmx.trigger(element, "poll");
  }
}

function followNew() {
  for (const element of document.querySelectorAll("[data-quick]")) {
    if (!followed.has(element)) follow(element);
  }
}

document.addEventListener("htmx:configRequest", ({ detail }) => {
  // Signing in again, in another tab, replaces the token that this page was given.
  const token = document.cookie.match(/(?:^|; )csrftoken=(\w+)/)?.[1];
  if (token && detail.verb === "post") detail.parameters.csrfmiddlewaretoken = token;
});

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const { xhr } = detail;
  report(xhr.status);
  if (xhr.status === 401 || xhr.status >= 500) stamp = ""; // What was missed is fetched again.
  else if (xhr.getResponseHeader("HX-Retarget")) {
    // A form that comes back with a refusal is still the answer.
    Object.assign(detail, { shouldSwap: true, isError: false });
    banner("refused").hidden = true;
  } else if (xhr.status >= 400) {
    const { body } = new DOMParser().parseFromString(xhr.responseText, "text/html");
    banner("refused").textContent = (body.querySelector("#refusal") ?? body).textContent;
    banner("refused").hidden = false;
  }
});

for (const failure of ["htmx:sendError", "htmx:timeout"]) {
  document.addEventListener(failure, () => {
    stamp = "";
    report(0);
  });
}

document.addEventListener("htmx:afterSettle", followNew);
followNew();
keepPulse();
