
const search = document.querySelector("search");
const sections = [...document.querySelectorAll("details")].map((section) => ({
  count: section.querySelector("output"),
  rows: [...section.querySelectorAll("tr")].map((row) => [row, row.textContent.toLowerCase()]),
}));

function filter() {
  const words = search.querySelector("input").value.toLowerCase().split(/\s+/);
  const choices = [...search.querySelectorAll("select")].filter((choice) => choice.value);
  // A choice says nothing of rows that lack its attribute: a usage has no rule.
  const isChosen = (row) => choices.every(({ name, value }) => (row.dataset[name] ?? value) === value);
  for (const { count, rows } of sections) {
    for (const [row, text] of rows) {
      row.hidden = !(isChosen(row) && words.every((word) => text.includes(word)));
    }
    const shown = rows.filter(([row]) => !row.hidden).length;
    count.value = shown === rows.length ? shown : `${shown} of ${rows.length}`;
  }
}

search.addEventListener("input", filter);
// A browser may restore the fields when the page is loaded again.
addEventListener("pageshow", filter);
