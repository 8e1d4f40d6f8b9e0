// Keeps the second click of a double click from doing anything that the user has not seen.

/** Others, such as a pager's, may be clicked as fast as one likes. */
const BUTTONS_THAT_ACT = "dialog footer button, .actions button";

export function ignoreDoubleClicks() {
  let first = {};
  const judge = (event) => {
    const dialog = document.querySelector("dialog[open]");
    if (event.detail < 2) {
      first = { dialog, hasActed: Boolean(event.target.closest(BUTTONS_THAT_ACT)) };
    } else if (first.hasActed || dialog !== first.dialog) {
      // An answer can come between the two clicks, and put another plan or another button under the pointer.
      event.preventDefault();
      event.stopPropagation();
    }
  };
  addEventListener("click", judge, { capture: true });
}
