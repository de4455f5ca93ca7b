// Follows the dashboard's own links without reloading the page. A new tab still opens as usual.
export default function ({ setTriggerValue }) {
  const onClick = (event) => {
    const link = event.target.closest?.('.hv a[href^="?"]');
    if (link && !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)) {
      event.preventDefault();
      setTriggerValue("followed", link.getAttribute("href"));
      document.querySelector(".stMain")?.scrollTo(0, 0);
    }
  };
  // The arrow keys move through the search results, and Enter in the box opens the first.
  const onKey = (event) => {
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const stops = [...document.querySelectorAll(".st-key-search input, .hv .results a")];
    const at = stops.indexOf(document.activeElement);
    if (move && at >= 0) {
      event.preventDefault();
      stops[at + move]?.focus();
    } else if (event.key === "Enter" && at === 0) {
      if (stops[1]?.parentElement.dataset.query === stops[0].value) stops[1].click();
    }
  };
  document.addEventListener("click", onClick);
  document.addEventListener("keydown", onKey);
  return () => {
    document.removeEventListener("click", onClick);
    document.removeEventListener("keydown", onKey);
  };
}
