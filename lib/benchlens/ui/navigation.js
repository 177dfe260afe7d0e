// What the pages need of the browser that Streamlit does not offer. This runs before Streamlit's own code; see server/app.py.
(() => {
  // One history entry per action. A page may complete its address after the action, with the commits
  // that "latest" stands for, and Streamlit would add an entry each time.
  const addEntry = history.pushState.bind(history);
  let acted = false;
  for (const kind of ["pointerdown", "click", "keydown", "change"]) {
    addEventListener(kind, () => (acted = true), true);
  }
  addEventListener("popstate", () => (acted = false));
  history.pushState = (...entry) => {
    acted ? addEntry(...entry) : history.replaceState(...entry);
    acted = false;
  };

  // The second click of a double click would act again, or on whatever has moved under the pointer.
  // Buttons that are meant to be clicked in quick succession have a key that starts with "repeat".
  let onControl = false;
  addEventListener("click", (event) => {
    if (event.detail > 1 && onControl) {
      event.preventDefault();
      event.stopImmediatePropagation();
    } else {
      const control = event.target.closest('[data-testid="stButton"] button, .bl a[href]');
      onControl = control && !control.closest('[class*="st-key-repeat"]');
    }
  }, true);

  // A link to another view does not reload the app, so it is quick and the reader's uploads stay.
  // Streamlit redraws from the address whenever it sees a popstate event.
  addEventListener("click", (event) => {
    const link = event.target.closest(".bl a[href]:not([target])");
    if (link?.origin !== location.origin) return;
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    if (link.pathname !== location.pathname) document.querySelector('[data-testid="stMain"]').scrollTo(0, 0);
    history.pushState({}, "", link.href);
    dispatchEvent(new PopStateEvent("popstate"));
  });

  // A list that is redrawn, or a dialog that closes, must not cost the keyboard its place.
  // The place is a selector, since the link or button that had the focus may have been replaced.
  let place = null;
  const inDialog = () => document.querySelector('[role="dialog"]');
  const selectorOf = (control) => {
    if (control?.dataset.place) return `[data-place="${CSS.escape(control.dataset.place)}"]`;
    const widget = control?.closest('[data-testid="stElementContainer"]');
    const key = [...(widget?.classList ?? [])].find((name) => name.startsWith("st-key-"));
    return key ? `.${CSS.escape(key)} button` : null;
  };
  addEventListener("pointerdown", () => inDialog() || (place = null), true);
  addEventListener("click", (event) => inDialog() || (place = selectorOf(event.target.closest("a, button"))), true);
  const keepFocus = () => {
    if (place && !inDialog() && document.activeElement === document.body) {
      document.querySelector(place)?.focus({ preventScroll: true });
    }
  };

  // A link to a line of a log brings that line into view, once.
  let revealedFor = null;
  const revealLine = () => {
    const query = new URLSearchParams(location.search);
    const [wanted, place] = [query.get("line"), `${query.get("log")}:${query.get("line")}`];
    const line = wanted && document.querySelector('[data-testid="stMain"] .bl-log .focus');
    if (!line) revealedFor = null;
    if (!line || line.querySelector(".number").textContent !== wanted || revealedFor === place) return;
    if (!document.querySelector('[data-test-script-state="notRunning"]')) return;
    // Placeholders above the line are still to change their height.
    if (document.querySelector('[data-testid="stSkeleton"]')) return;
    revealedFor = place;
    if (line.getBoundingClientRect().bottom > innerHeight - 40) line.scrollIntoView({ block: "center" });
  };

  // Streamlit sets its colour scheme on the app alone. Dialogs lie outside it, and our colours need it too.
  let themeClass = null;
  const shareColourScheme = () => {
    const app = document.querySelector(".stApp");
    if (!app || app.className === themeClass) return;
    themeClass = app.className;
    document.body.style.colorScheme = getComputedStyle(app).colorScheme;
  };

  let scheduled = false;
  new MutationObserver(() => {
    if (scheduled) return;
    scheduled = true;
    requestAnimationFrame(() => {
      scheduled = false;
      shareColourScheme();
      keepFocus();
      revealLine();
    });
  }).observe(document, { childList: true, subtree: true, attributeFilter: ["data-test-script-state"] });
})();

// A field hands over its text when it loses the focus, and Escape would close its dialog before that.
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && event.target.matches("[role=dialog] :is(textarea, input:not([role]))")) {
    event.target.blur();
  }
}, true);
