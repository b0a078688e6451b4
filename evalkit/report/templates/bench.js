
function sortRows(table) {
  const body = table.tBodies[0];
  const rows = [...body.rows];
  const heads = [...table.tHead.rows[0].cells];
  heads.forEach((head, column) => {
    const button = document.createElement("button");
    button.type = "button";
    button.append(...head.childNodes);
    head.append(button);
    button.addEventListener("click", () => {
      const ascending = head.ariaSort ? head.ariaSort === "descending" : column === 0;
      const sign = ascending ? 1 : -1;
      heads.forEach((other) => other.removeAttribute("aria-sort"));
      head.ariaSort = ascending ? "ascending" : "descending";
      rows.sort((first, second) => {
        const [a, b] = [first, second].map((row) => row.cells[column].dataset.value);
        // A model that is not rated stands last, either way.
        if (a === undefined || b === undefined) return (a === undefined) - (b === undefined);
        return sign * (column === 0 ? a.localeCompare(b, "en", { numeric: true }) : a - b);
      });
      body.append(...rows);
    });
  });
}

function drawProfiles(section) {
  const choices = [...section.querySelectorAll("select")];

  function draw() {
    section.classList.toggle("alone", !choices[1].value);
    choices.forEach((choice, side) => {
      const own = side ? ".second" : ".first";
      for (const head of section.querySelectorAll(`th${own}`)) head.textContent = choice.selectedOptions[0].text;
      for (const row of section.querySelectorAll("[data-marks]")) {
        const mark = JSON.parse(row.dataset.marks)[choice.value];
        const [text, span, at, low, high] = mark ?? ["–", "", 0, 0, 0];
        const cell = row.querySelector(`td${own}`);
        const drawn = row.querySelector(`g${own}`);
        cell.querySelector("b").textContent = text;
        cell.querySelector("small").textContent = span;
        cell.querySelector("a")?.setAttribute("data-model", choice.value);
        drawn.toggleAttribute("hidden", !mark);
        drawn.querySelector("circle").setAttribute("cx", at);
        drawn.querySelector("line").setAttribute("x1", low);
        drawn.querySelector("line").setAttribute("x2", high);
      }
    });
  }

  section.addEventListener("input", draw);
  for (const link of document.querySelectorAll("a[data-profile]")) {
    link.addEventListener("click", () => {
      choices[0].value = link.dataset.profile;
      draw();
    });
  }
  addEventListener("pageshow", () => setTimeout(draw));
  draw();
}

// The link to all the verdicts follows the filters of the excerpt.
function linkTheRest(link) {
  const form = link.closest("section").querySelector(".filters");

  function follow() {
    const { trait, model, against } = form.elements;
    const named = [model, against].filter((choice) => choice.value);
    const choices = new URLSearchParams(named.map((choice) => [choice.name, choice.value]));
    const whose = named.map((choice) => choice.selectedOptions[0].text).join(" against ");
    link.hidden = !trait.value;
    link.href = `${link.dataset.folder}/trait-${trait.value}.html#${choices}`;
    link.textContent = `${link.dataset.words} on ${trait.selectedOptions[0].text}${whose && ` for ${whose}`}`;
  }

  form.addEventListener("input", follow);
  addEventListener("click", (event) => event.target.closest('a[href="#examples"]') && follow());
  addEventListener("pageshow", () => setTimeout(follow));
}

function filterByAddress(form) {
  const choices = new URLSearchParams(location.hash.slice(1));
  for (const choice of form.querySelectorAll("select")) choice.value = choices.get(choice.name) ?? "";
  form.dispatchEvent(new Event("input"));
}

// A page holds each answer once. When a verdict is opened, its question and two answers are copied into it.
function copyAnswers(verdict) {
  function copy() {
    verdict.querySelector("summary").after(verdict.parentNode.querySelector(".question").cloneNode(true));
    for (const link of verdict.querySelectorAll("a.answer-link")) {
      link.replaceWith(document.getElementById(link.hash.slice(1)).querySelector(".turns, .prose").cloneNode(true));
    }
  }

  verdict.addEventListener("toggle", copy, { once: true });
}

addEventListener("DOMContentLoaded", () => {
  const each = (selector, start) => document.querySelectorAll(selector).forEach((found) => start(found));
  each("table.indices", sortRows);
  each("#profiles", drawProfiles);
  each("#the-rest", linkTheRest);
  each("#verdicts .filters", filterByAddress);
  each("details.verdict", copyAnswers);
  addEventListener("hashchange", () => each("#verdicts .filters", filterByAddress));
});
