"use strict";

// Set before the body is parsed, so that thousands of entries are never laid out at once.
document.documentElement.classList.add("scripted");

const PAGE_SIZE = 25;

function filterEntries(form) {
  const section = form.closest("section");
  const entries = [...section.querySelectorAll(".entry")];
  const tally = section.querySelector(".tally");
  const more = section.querySelector(".more");
  const count = (number) => number.toLocaleString("en");
  const texts = new Map();
  let found = [];
  let shown = 0;

  function textOf(entry) {
    if (!texts.has(entry)) {
      const parts = entry.querySelectorAll(".path, pre, .text");
      texts.set(entry, Array.from(parts, (part) => part.textContent).join("\n").toLowerCase());
    }
    return texts.get(entry);
  }

  function showMore() {
    found.slice(shown, shown + PAGE_SIZE).forEach((entry) => entry.classList.add("shown"));
    shown = Math.min(found.length, shown + PAGE_SIZE);
    more.hidden = shown === found.length;
    more.textContent = `Show more (${count(found.length - shown)} left)`;
  }

  function filter() {
    const { words, ...choices } = Object.fromEntries(new FormData(form));
    const chosen = Object.entries(choices).filter(([, value]) => value);
    const wanted = words.toLowerCase().split(/\s+/).filter(Boolean);
    found.slice(0, shown).forEach((entry) => entry.classList.remove("shown"));
    for (const entry of entries) {
      const fits =
        chosen.every(([name, value]) => entry.dataset[name].split(",").includes(value)) &&
        wanted.every((word) => textOf(entry).includes(word));
      entry.toggleAttribute("hidden", !fits);
    }
    found = entries.filter((entry) => !entry.hidden);
    shown = 0;
    showMore();
    tally.textContent = `${count(found.length)} of ${count(entries.length)} ${form.dataset.noun}`;
  }

  form.addEventListener("input", () => {
    filter();
    // The form stays in view while the list scrolls, so the new list's start may lie above it.
    if (tally.getBoundingClientRect().bottom < form.getBoundingClientRect().bottom) section.scrollIntoView();
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  more.addEventListener("click", () => {
    const next = found[shown];
    showMore();
    next.focus();
  });
  for (const link of document.querySelectorAll(`main a[href="#${section.id}"]`)) {
    link.addEventListener("click", () => {
      form.reset();
      for (const [name, value] of Object.entries(link.dataset)) form.elements[name].value = value;
      filter();
    });
  }
  // Going back restores the form's values only after the page has loaded.
  addEventListener("pageshow", (event) => event.persisted || setTimeout(filter));
  filter();
}

function unfoldTarget() {
  const target = document.getElementById(location.hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
}

addEventListener("hashchange", unfoldTarget);
addEventListener("DOMContentLoaded", () => {
  document.querySelectorAll(".filters").forEach(filterEntries);
  unfoldTarget();
});
