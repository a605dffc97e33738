// Without this script every pane shows, one under another.
document.body.classList.add("scripted");

function choose(choice, label) {
  for (const tabs of document.querySelectorAll(`.tabs[data-choice="${choice}"]`)) {
    const buttons = [...tabs.querySelectorAll(":scope > .choices > button")];
    const chosen = buttons.find((button) => button.value === label)
      ?? buttons.find((button) => button.ariaPressed === "true")
      ?? buttons[0];
    for (const button of buttons) button.ariaPressed = String(button === chosen);
    for (const pane of tabs.querySelectorAll(":scope > .pane")) {
      pane.classList.toggle("chosen", pane.dataset.label === chosen.value);
    }
  }
}

// The address keeps the choices, so that a reload or a shared link shows the same. A sandboxed frame has no address.
const isFramed = window.origin === "null" && window.top !== window;
const kept = new URLSearchParams(location.hash.slice(1));
const opening = { Scenario: document.body.dataset.scenario, Criterion: document.body.dataset.criterion };
for (const choice of new Set([...document.querySelectorAll(".tabs")].map((tabs) => tabs.dataset.choice))) {
  choose(choice, opening[choice]);
  if (kept.has(choice)) choose(choice, kept.get(choice));
}

let files;

async function unpack() {
  const bytes = Uint8Array.from(atob(document.getElementById("files").textContent), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

async function download(name) {
  files ??= await unpack();
  if (isFramed) {
    // A sandboxed frame, such as MLflow's, drops a download without a word.
    const dialog = document.querySelector("dialog");
    dialog.querySelector("b").textContent = name;
    dialog.querySelector("textarea").value = files[name];
    dialog.showModal();
    dialog.querySelector("textarea").select();
  } else {
    const href = URL.createObjectURL(new Blob([files[name]]));
    Object.assign(document.createElement("a"), { href, download: name }).click();
  }
}

document.addEventListener("click", (event) => {
  const button = event.target.closest(".choices > button");
  const link = event.target.closest("nav a");
  if (button) {
    // Panes above may change height; the button stays under the pointer.
    const before = button.getBoundingClientRect().top;
    const { choice } = button.closest(".tabs").dataset;
    choose(choice, button.value);
    kept.set(choice, button.value);
    if (!isFramed) history.replaceState(null, "", `#${kept}`);
    window.scrollBy(0, button.getBoundingClientRect().top - before);
  } else if (event.target.matches("a[download]")) {
    event.preventDefault();
    download(event.target.download);
  } else if (event.target.matches("dialog button")) {
    event.target.closest("dialog").close();
  } else if (link) {
    // In a sandboxed frame, following the link would load another page.
    event.preventDefault();
    document.getElementById(link.getAttribute("href").slice(1)).scrollIntoView();
  }
});
