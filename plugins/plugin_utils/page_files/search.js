"use strict";
// Narrows the page to the rows that name somebody. Without it, the browser's own search finds all the same text.
const box = document.querySelector("#search input");
const count = document.querySelector("#search output");
const rows = [...document.querySelectorAll("[data-row]")];
const folds = [...document.querySelectorAll("details")].map((fold) => [fold, fold.open]);
const groups = [...document.querySelectorAll("[data-group]")];
let timer;

function search() {
  const word = box.value.trim().toLowerCase();
  const has = (element) => element.textContent.toLowerCase().includes(word);
  const found = new Set();
  for (const row of rows) {
    const names = [...row.querySelectorAll("[data-name]")];
    const isNamed = names.some(has);
    names.forEach((name) => (name.hidden = isNamed && !has(name)));
    row.hidden = !has(row);
    if (word && !row.hidden) {
      found.add(row);
    }
  }
  const holdsOne = (element) => element.querySelector("[data-row]:not([hidden]), [data-name]:not([hidden])") !== null;
  groups.forEach((group) => (group.hidden = Boolean(word) && !holdsOne(group)));
  folds.forEach(([fold, wasOpen]) => (fold.open = word ? holdsOne(fold) : wasOpen));
  document.body.classList.toggle("searching", Boolean(word));
  count.textContent = word ? `${found.size} of ${rows.length} rows` : "";
}

if (box) {
  box.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(search, 200);
  });
  document.querySelector("#search").hidden = false;
}
