"use strict";

async function elementOf(url, id) {
  const response = await fetch(url).catch(() => null);
  return response && new DOMParser().parseFromString(await response.text(), "text/html").getElementById(id);
}

// One at a time and best ranks first, so that the console never takes more than one of the service's threads.
async function showReasons() {
  const links = [...document.querySelectorAll("[data-reason]")];
  for (const link of links.sort((a, b) => a.dataset.reason - b.dataset.reason)) {
    const brief = await elementOf(link.href, "brief");
    if (brief) link.textContent = link.title = brief.textContent;
  }
}

async function keepFresh() {
  for (let live; (live = document.getElementById("live")); ) {
    await new Promise((wake) => setTimeout(wake, 1000 * live.dataset.refresh));
    if (document.hidden) continue;
    const fresh = await elementOf(location.href, "live");
    live.classList.toggle("stale", !fresh);
    if (fresh && !fresh.isEqualNode(live)) live.replaceWith(fresh);
  }
}

showReasons();
keepFresh();
