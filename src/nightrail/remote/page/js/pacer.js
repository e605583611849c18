// However often it is asked, work runs once at a time, and then rests for about as long as it took.

const LEAST_REST_MS = 40;
const MOST_REST_MS = 1000;

export function paced(work) {
  let busy = false;
  let asked = false;
  return async () => {
    asked = true;
    if (busy) return;
    busy = true;
    try {
      while (asked) {
        asked = false;
        const began = performance.now();
        await work();
        const rest = Math.min(MOST_REST_MS, Math.max(LEAST_REST_MS, performance.now() - began));
        await new Promise((resolve) => setTimeout(resolve, rest));
      }
    } finally {
      busy = false;
    }
  };
}
