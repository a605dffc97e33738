const [cause, words, more, tally, download] = ["cause", "words", "more", "tally", "download"].map((id) =>
  document.getElementById(id),
);
const rows = [...document.querySelectorAll("#listed > li")];
const texts = rows.map((row) => `${row.textContent} ${row.dataset.line}`.toLowerCase());
const STEP = 60;
let most = STEP;
let matching = rows;

function show(count) {
  const wanted = words.value.trim().toLowerCase();
  most = count;
  matching = rows.filter((row, at) => (!cause.value || row.dataset.cause === cause.value) && texts[at].includes(wanted));
  const shown = new Set(matching.slice(0, most));
  for (const row of rows) row.hidden = !shown.has(row);
  more.hidden = matching.length <= most;
  const filter = [cause.value && cause.selectedOptions[0].dataset.title, wanted && `"${wanted}"`].filter(Boolean);
  const counts = [shown.size, matching.length].map((each) => each.toLocaleString("en"));
  tally.textContent = `Showing ${counts.join(" of ")}, the worst of each reason first${filter.length ? ": " : "."}${filter.join(", ")}`;
}

if (rows.length) {
  for (const control of [cause, words]) control.addEventListener("input", () => show(STEP));
  more.addEventListener("click", () => show(most * 5));
  download.addEventListener("click", () => {
    const lines = [download.dataset.header, ...matching.map((row) => row.dataset.line)];
    const href = URL.createObjectURL(new Blob(lines, { type: "text/csv" }));
    Object.assign(document.createElement("a"), { href, download: "flagged.csv" }).click();
    // MLflow shows pages in a frame that may not download.
    document.getElementById("framed").hidden = window.self === window.top;
  });
  show(STEP);
}

for (const link of document.querySelectorAll("a[href^='#']")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    if (link.dataset.cause) {
      [cause.value, words.value] = [link.dataset.cause, ""];
      show(STEP);
    }
    const target = document.querySelector(link.getAttribute("href"));
    target.closest("details")?.setAttribute("open", "");
    target.scrollIntoView();
  });
}
