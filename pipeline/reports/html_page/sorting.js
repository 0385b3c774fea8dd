// A click on a heading of a sortable table orders its rows; a second click reverses them.
for (const button of document.querySelectorAll("table.sortable th button")) {
  button.addEventListener("click", () => {
    const heading = button.closest("th");
    const body = heading.closest("table").tBodies[0];
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.cells) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const rows = [...body.rows].map((row) => {
      const cell = row.cells[heading.cellIndex];
      return { row, value: cell.dataset.value, text: cell.textContent };
    });
    rows.sort((a, b) => {
      if (a.value === undefined) return sign * a.text.localeCompare(b.text, "en", { numeric: true });
      // What was not measured comes last, either way.
      if (!a.value || !b.value) return !a.value - !b.value;
      return sign * (a.value - b.value);
    });
    body.append(...rows.map((entry) => entry.row));
  });
}
