// Drawing only what is in view, so that a click costs the same for 6 metrics as for 600.

const NEAR_PX = 60;
const SPARE_ROWS = 2;
export const SIDEWAYS_PX = 300;
const TURN_MS = 35;

/** @type {Map<HTMLElement, (width: number) => void>} */
const waiting = new Map();
/** @type {Map<string, [number, number]>} */
const scrolled = new Map();
/** @type {WeakSet<HTMLElement>} */
const scrollers = new WeakSet();

/**
 * Has `draw` fill the element once it is in view. Until then its style must hold its place.
 * @type {(element: HTMLElement, draw: (width: number) => void) => HTMLElement}
 */
export function lazily(element, draw) {
  waiting.set(element, draw);
  return element;
}

let isNextTurnDue = false;

/** What takes long is left for after the next frame, so that clicks are still answered. The page is `aria-busy` until then. */
export function drawWhatIsInView() {
  // All are measured before any is drawn, which takes one layout.
  const due = [...waiting].flatMap(([element, draw]) => {
    if (!element.isConnected) waiting.delete(element);
    const { top, bottom, width } = element.getBoundingClientRect();
    return width && bottom > -NEAR_PX && top < innerHeight + NEAR_PX ? [{ element, draw, width }] : [];
  });
  const deadline = performance.now() + TURN_MS;
  for (const { element, draw, width } of due) {
    // An empty list could not keep the keyboard's focus.
    if (performance.now() > deadline && !scrollers.has(element)) continue;
    waiting.delete(element);
    draw(width);
  }
  const isBusy = due.some(({ element }) => waiting.has(element));
  document.body.setAttribute("aria-busy", String(isBusy));
  if (!isBusy || isNextTurnDue) return;
  isNextTurnDue = true;
  requestAnimationFrame(() =>
    setTimeout(() => {
      isNextTurnDue = false;
      drawWhatIsInView();
    }),
  );
}

/**
 * Keeps in `body` only the rows that `scroller` shows. One that is made again with the same id stays where it was.
 * @param {HTMLElement} scroller
 * @param {HTMLElement} body
 * @param {{count: number, height: number, make: (index: number, left: number) => HTMLElement}} rows A row need only have what
 *   lies within `SIDEWAYS_PX` of the view that starts at `left`.
 */
export function withRows(scroller, body, { count, height, make }) {
  /** @type {Map<number, HTMLElement>} */
  const made = new Map();
  let left = 0;
  const fill = () => {
    const first = Math.max(Math.floor(scroller.scrollTop / height) - SPARE_ROWS, 0);
    const end = Math.min(Math.ceil((scroller.scrollTop + scroller.clientHeight) / height) + SPARE_ROWS, count);
    scrolled.set(scroller.id, [scroller.scrollLeft, scroller.scrollTop]);
    const hasMoved = Math.abs(scroller.scrollLeft - left) > SIDEWAYS_PX;
    if (hasMoved) left = scroller.scrollLeft;
    for (const [index, row] of made) if ((hasMoved || index < first || index >= end) && made.delete(index)) row.remove();
    for (let index = end - 1; index >= first; index--) {
      if (made.has(index)) continue;
      const row = make(index, left);
      row.style.cssText = `position: absolute; top: ${index * height}px; height: ${height}px`;
      made.set(index, body.insertBefore(row, made.get(index + 1) ?? null));
    }
  };
  body.style.cssText = `position: relative; height: ${count * height}px`;
  scroller.addEventListener("scroll", fill);
  scrollers.add(scroller);
  return lazily(scroller, () => {
    scroller.scrollTo(...(scrolled.get(scroller.id) ?? [0, 0]));
    fill();
  });
}

addEventListener("scroll", drawWhatIsInView, { passive: true });
