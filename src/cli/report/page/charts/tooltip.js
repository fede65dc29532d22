// The one box that follows the pointer.
import { html, present, withWholeNumbers } from "../dom.js";

const OFFSET = 14;
const box = document.body.appendChild(html("div", { id: "tooltip", role: "tooltip", hidden: true }));

/** @typedef {import("../dom.js").Child} Child */

/** @type {(at: {clientX: number, clientY: number}, ...children: (Child | Child[])[]) => void} */
export function showTooltip({ clientX, clientY }, ...children) {
  box.replaceChildren(...present(children));
  withWholeNumbers(box).hidden = false;
  const { clientWidth, clientHeight } = document.documentElement;
  const left = clientX + OFFSET + box.offsetWidth < clientWidth ? clientX + OFFSET : clientX - OFFSET - box.offsetWidth;
  const top = clientY + OFFSET + box.offsetHeight < clientHeight ? clientY + OFFSET : clientY - OFFSET - box.offsetHeight;
  box.style.translate = `${Math.max(left, 0)}px ${Math.max(top, 0)}px`;
}

export function hideTooltip() {
  box.hidden = true;
}

addEventListener("touchmove", hideTooltip, { passive: true });
