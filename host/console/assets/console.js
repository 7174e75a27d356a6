// @ts-check
// The pages work without this. It adds the theme, the browser's own time, and parts that stay up to date.

const REFRESH_MS = 1500;
const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";

function toggleTheme() {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem("theme", root.dataset.theme);
}

/** @param {ParentNode} part */
function showLocalTimes(part) {
  const format = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });
  for (const time of part.querySelectorAll("time")) {
    time.title = time.dateTime;
    time.textContent = format.format(new Date(time.dateTime));
  }
}

/**
 * Puts `fresh` in the place of `old`, with what the user has opened, scrolled to and focused.
 * @param {Element} old
 * @param {Element} fresh
 */
function swap(old, fresh) {
  const focusable = "a, button, summary, [tabindex]";
  const focused = [...old.querySelectorAll(focusable)].indexOf(document.activeElement ?? root);
  /** @param {Element} part */
  const scrollers = (part) => [part, ...part.querySelectorAll(".scroll, pre")];
  const scrolled = scrollers(old).map((element) => element.scrollLeft);
  for (const open of old.querySelectorAll("details[open][id]")) {
    fresh.querySelector(`#${open.id}`)?.setAttribute("open", "");
  }
  old.replaceWith(fresh);
  for (const [position, element] of scrollers(fresh).entries()) element.scrollLeft = scrolled[position] ?? 0;
  const again = fresh.querySelectorAll(focusable)[focused];
  if (again instanceof HTMLElement) again.focus({ preventScroll: true });
}

async function refresh() {
  const response = await fetch(location.href);
  if (response.redirected) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  showLocalTimes(page);
  for (const old of document.querySelectorAll("[data-live]")) {
    // A session that has ended is live no more.
    const fresh = page.querySelector(`[data-live="${old.getAttribute("data-live")}"]`) ?? page.querySelector("main > div");
    if (fresh && !fresh.isEqualNode(old)) swap(old, fresh);
  }
}

async function keepFresh() {
  while (document.querySelector("[data-live]")) {
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
    if (document.hidden || getSelection()?.toString()) continue;
    const isStale = await refresh().then(
      () => false,
      () => true,
    );
    root.classList.toggle("stale", isStale);
  }
}

addEventListener("DOMContentLoaded", () => {
  document.getElementById("theme")?.addEventListener("click", toggleTheme);
  document.getElementById("back")?.addEventListener("click", () => history.back());
  document.querySelector(".side [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
  showLocalTimes(document);
  void keepFresh();
});
