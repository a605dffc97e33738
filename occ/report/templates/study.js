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

choose("Scenario");
choose("Measure");
choose("Criterion", document.body.dataset.criterion);

document.addEventListener("click", (event) => {
  const button = event.target.closest(".choices > button");
  const link = event.target.closest("nav a");
  if (button) {
    // Panes above may change height; the button stays under the pointer.
    const before = button.getBoundingClientRect().top;
    choose(button.closest(".tabs").dataset.choice, button.value);
    window.scrollBy(0, button.getBoundingClientRect().top - before);
  } else if (link) {
    // In a sandboxed frame, following the link would load another page.
    event.preventDefault();
    document.getElementById(link.getAttribute("href").slice(1)).scrollIntoView();
  }
});
