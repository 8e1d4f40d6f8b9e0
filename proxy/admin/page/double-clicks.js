// Keeps the second click of a double click from doing anything that the user has not seen.

/** Other buttons, such as a pager's, accept fast repeated clicks. */
const BUTTONS_THAT_ACT = "dialog footer button, .actions button";

export function ignoreDoubleClicks() {
  let first = {};
  const filter = (event) => {
    const dialog = document.querySelector("dialog[open]");
    if (event.detail < 2) {
      first = { dialog, hasActed: Boolean(event.target.closest(BUTTONS_THAT_ACT)) };
    } else if (first.hasActed || dialog !== first.dialog) {
      // An answer can come between the two clicks, and put another plan or another button under the pointer.
      event.preventDefault();
      event.stopPropagation();
    }
  };
  addEventListener("click", filter, { capture: true });
}
