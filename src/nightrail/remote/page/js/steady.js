// What a redraw must not disturb: the focus, the end of followed output, and the button under a finger.

const REACTION_MS = 800;
let vacated = []; // where deciding buttons were until a moment ago

export function steadily(redraw) {
  const focused = document.activeElement;
  const buttons = [...document.querySelectorAll(".decides:not(details:not([open]) *)")];
  const places = buttons.map((button) => [button, button.getBoundingClientRect()]);
  const scrolledUp = followed().filter((each) => each.scrollHeight - each.scrollTop - each.clientHeight > 24);
  redraw();
  if (focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
  for (const each of followed()) if (!scrolledUp.includes(each)) each.scrollTop = each.scrollHeight;
  vacated = vacated.filter(isRecent);
  for (const [button, box] of places) {
    if (button.getBoundingClientRect().top !== box.top) vacated.push({ button, box, at: performance.now() });
  }
}

const followed = () => [...document.querySelectorAll(".followed")];
const isRecent = ({ at }) => performance.now() - at < REACTION_MS;

/** Whether a tap landed on a deciding button that has only just taken the place of another. */
export function missedItsMark({ target, detail, clientX: x, clientY: y }) {
  const hit = detail > 0 && target.closest(".decides");
  const wasThere = ({ button, box }) =>
    button !== hit && box.left <= x && x <= box.right && box.top <= y && y <= box.bottom;
  return Boolean(hit) && vacated.filter(isRecent).some(wasThere);
}
